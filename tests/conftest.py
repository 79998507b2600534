import pytest

from tests.support import need_device


@pytest.fixture(params=["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    need_device(request.param)
    return request.param
