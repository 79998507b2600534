"""Writes the two models beside it, one with each of PyTorch's exporters. It needs torch 2.13 and onnxscript."""

import re
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

HERE = Path(__file__).parent
WIDTH, HEADS, WORDS = 16, 2, 40


class Transformer(nn.Module):
    """PyTorch's own encoder layer, then a causal layer in the style of Llama."""

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(32, WIDTH)
        self.encoder = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, activation="gelu", batch_first=True)
        self.norm = nn.RMSNorm(WIDTH)
        self.project, self.gate = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, ids):
        places = torch.arange(ids.shape[1])
        x = self.encoder(self.words(ids) + self.places(places))
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in self.project(self.norm(x)).chunk(3, -1))
        angles = (places[:, None] * 0.1 ** torch.arange(WIDTH // HEADS // 2)).repeat(1, 2)
        q, k = (one * angles.cos() + turned(one) * angles.sin() for one in (q, k))
        x = x + functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        gate, value = self.gate(x).chunk(2, -1)
        return functional.silu(gate) * value


def turned(x):
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def convolution(inputs, outputs, size, stride=1):
    norm = nn.BatchNorm2d(outputs)
    for statistic in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(statistic, 0.5, 1.5)
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), norm)


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.main = nn.Sequential(convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3))
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, x):
        return functional.relu(self.main(x) + self.shortcut(x))


def resnet():
    stem = [convolution(3, 6, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(12, 10)]
    return nn.Sequential(*stem, Residual(6, 6, 1), Residual(6, 12, 2), *head)


def tidy(path):
    """Keep the notes that gkviz reads, and leave out the folders of the machine that exports."""
    model = onnx.load(path)
    for node in model.graph.node:
        notes = {entry.key: entry.value for entry in node.metadata_props}
        kept = {key: notes[key] for key in ("namespace", "pkg.torch.onnx.stack_trace") if key in notes}
        short = {key: re.sub(r'File "[^"]*(/torch/|/tests/)', r'File ".\1', text) for key, text in kept.items()}
        onnx.helper.set_metadata_props(node, short)
    for part in (model.graph, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del part.metadata_props[:]
    onnx.save(model, path)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.onnx.export(
        Transformer().eval(),
        (torch.randint(WORDS, (2, 5)),),
        HERE / "transformer.onnx",
        dynamic_shapes=[{0: "batch", 1: "tokens"}],
        external_data=False,
    )
    tidy(HERE / "transformer.onnx")
    torch.onnx.export(
        resnet().eval(),
        (torch.randn(1, 3, 32, 32),),
        HERE / "resnet.onnx",
        dynamo=False,
        opset_version=11,
        do_constant_folding=False,
        input_names=["image"],
        dynamic_axes={"image": {0: "batch"}},
    )
