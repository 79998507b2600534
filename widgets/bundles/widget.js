// Generated from widgets/ by `make bundle`. Do not edit.

// widgets/dom.js
function h(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  fill(element, ...children);
  return Object.assign(element, properties);
}
function s(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}
function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== void 0));
}
function iconButton(label, title, onclick) {
  return h("button.gk-icon", { title, ariaLabel: title, onclick }, label);
}
function button(label, onclick, css = "gk-button") {
  return h(`button.${css}`, { onclick }, label);
}
function checkbox(label, change, checked = false) {
  const input = h("input", { type: "checkbox", checked, onchange: () => change(input.checked) });
  return h("label.gk-switch", {}, input, label);
}
function picker(title, choices, chosen, choose) {
  const options = choices.includes(chosen) ? choices : [chosen, ...choices];
  const select = h("select", { title, ariaLabel: title }, ...options.map((value) => h("option", { value }, value)));
  select.value = chosen;
  select.onchange = () => choose(select.value);
  return select;
}
function segments(labels, choose) {
  const buttons = Object.entries(labels).map(
    ([value, label], index) => h("button", { ariaPressed: index === 0, onclick: () => press(index, value) }, label)
  );
  function press(index, value) {
    for (const [at, one] of buttons.entries()) one.ariaPressed = at === index;
    choose(value);
  }
  return h("div.gk-segments", {}, ...buttons);
}
function menu(label, ...items) {
  const sheet = h("div.gk-sheet", { tabIndex: -1 }, ...items);
  const details = h("details.gk-menu", {}, h("summary.gk-button", { role: "button" }, label), sheet);
  details.addEventListener("focusout", (event) => {
    if (document.hasFocus() && !details.contains(event.relatedTarget)) details.open = false;
  });
  sheet.onclick = (event) => {
    if (event.target.matches("button")) details.open = false;
  };
  return details;
}
function reveal(container, child) {
  const [outer, inner] = [container.getBoundingClientRect(), child.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    container.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}

// widgets/stepper.js
var SIGNS = { yes: "\u2713", no: "\u2717", note: "!", end: "\u2022" };
var ROW = 27;
var Stepper = class {
  /** @type {Step[]} */
  steps = [];
  current = 0;
  /** @type {number[]} the steps that are not hidden */
  #shown = [];
  /** @type {(number | string)[]} those, with the headings of their groups */
  #rows = [];
  #window = h("div.gk-rows");
  #count = h("span.gk-count");
  #sentence = h("p.gk-sentence", { ariaLive: "polite" });
  list = h("nav.gk-steps", { onscroll: () => this.#paint() }, this.#window);
  /** @param {(step: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
    this.slider = h("input", { type: "range", min: 0, ariaLabel: "Step" });
    this.slider.oninput = () => choose(this.#shown[this.slider.valueAsNumber]);
    this.bar = h(
      "footer.gk-bar",
      {},
      iconButton("\xAB", "First step", () => this.move(-Infinity)),
      iconButton("\u2039", "Previous step", () => this.move(-1)),
      iconButton("\u203A", "Next step", () => this.move(1)),
      iconButton("\xBB", "Last step", () => this.move(Infinity)),
      this.slider,
      this.#count,
      this.#sentence
    );
    new ResizeObserver(() => this.#paint()).observe(this.list);
  }
  /** @param {number} by */
  move(by) {
    this.choose(this.#shown[Math.max(0, Math.min(this.#shown.indexOf(this.current) + by, this.#shown.length - 1))]);
  }
  /** @param {Step[]} steps @param {number} current @param {(step: Step) => boolean} isHidden */
  show(steps, current, isHidden) {
    [this.steps, this.current] = [steps, current];
    this.#shown = [...steps.keys()].filter((index) => index === current || !isHidden(steps[index]));
    this.#rows = this.#shown.flatMap((index, at) => {
      const { group } = steps[index];
      return group && group !== steps[this.#shown[at - 1]]?.group ? [group, index] : [index];
    });
    this.#window.style.height = `${this.#rows.length * ROW}px`;
    const top = this.#rows.indexOf(current) * ROW;
    const { scrollTop, clientHeight } = this.list;
    if (top < scrollTop || top + ROW > scrollTop + clientHeight) this.list.scrollTop = top - clientHeight / 3;
    this.#paint();
    Object.assign(this.slider, { max: this.#shown.length - 1, value: this.#shown.indexOf(current) });
    fill(this.#count, `${this.#shown.indexOf(current) + 1}/${this.#shown.length}`);
    this.#sentence.title = steps[current].sentence;
    fill(this.#sentence, steps[current].sentence);
  }
  #paint() {
    const first = Math.max(Math.floor(this.list.scrollTop / ROW) - 10, 0);
    const rows = this.#rows.slice(first, first + this.list.clientHeight / ROW + 40);
    this.#window.style.paddingTop = `${first * ROW}px`;
    fill(this.#window, ...rows.map((row) => typeof row === "string" ? h("h4", {}, row) : this.#row(row)));
  }
  /** @param {number} index */
  #row(index) {
    const { label, sentence, mark, aside, time, dim } = this.steps[index];
    return h(
      `div.gk-step.${dim ? "dim" : ""}.${index === this.current ? "current" : ""}`,
      { title: sentence, onclick: () => this.choose(index) },
      mark && h(`span.gk-sign.${mark}`, {}, SIGNS[mark]),
      h("span.gk-label", {}, label),
      h("span.gk-aside", {}, aside),
      time && h("span.gk-aside.gk-took", {}, time)
    );
  }
};

// widgets/cards.js
function factList(facts) {
  return h("div.gk-facts", {}, ...facts.flat().map((text) => h("span", {}, text)));
}
function sourceLine(source) {
  return source && h("div.gk-source", {}, h("span", {}, source.place), h("code", {}, source.text));
}
function nodeCard(node, close) {
  const heading = h("h3", {}, h("span", {}, node.title), iconButton("\xD7", "Clear the selection", close));
  return h("section.gk-card.gk-node-card", {}, heading, factList(node.facts), sourceLine(node.source));
}
function checkList(checks) {
  return checks.flatMap(([group, condition, passed, value], index) => [
    group !== checks[index - 1]?.[0] && h("h4", {}, group),
    h(
      `div.gk-check.${passed ? "passed" : "failed"}`,
      {},
      h(`span.gk-sign.${passed ? "yes" : "no"}`, {}, passed ? SIGNS.yes : SIGNS.no),
      h("div", {}, condition, h("small", {}, value))
    )
  ]);
}
function later(children) {
  const element = h("div");
  children.then(
    (found) => fill(element, ...found),
    (error) => fill(element, h("p.gk-hint", {}, error.message))
  );
  return element;
}
function logCard(sentences) {
  return h("section.gk-card", {}, h("ol.gk-log", {}, ...sentences.map((sentence) => h("li", {}, sentence))));
}

// widgets/client.js
var Client = class {
  /** @type {Map<string, {resolve: (answer: any) => void, reject: (error: Error) => void}>} */
  #waiting = /* @__PURE__ */ new Map();
  /** @type {Map<string, Promise<any>>} */
  #answers = /* @__PURE__ */ new Map();
  /** @param {import("./types.js").Model} model */
  constructor(model) {
    this.model = model;
  }
  /** @param {{id: string, answer?: any, error?: string}} reply */
  receive(reply) {
    const waiting = this.#waiting.get(reply.id);
    this.#waiting.delete(reply.id);
    if (reply.error) waiting?.reject(Object.assign(new Error(reply.error), reply));
    else waiting?.resolve(reply.answer);
  }
  /** @param {string} ask @param {...any} args @returns {Promise<any>} */
  ask(ask, ...args) {
    const id = Math.random().toString(36);
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.model.send({ id, ask, arguments: args });
    });
  }
  /** @param {string} ask @param {...any} args @returns {Promise<any>} */
  get(ask, ...args) {
    const key = JSON.stringify([ask, ...args]);
    const answer = this.#answers.get(key) ?? this.ask(ask, ...args);
    this.#answers.set(key, answer);
    answer.catch(() => this.#answers.delete(key));
    return answer;
  }
  /**
   * @param {import("./types.js").Overview["first"]} first what came with the widget's state
   * @param {boolean} isEdit an edit leaves the planner's steps, and the picture that they are played on
   */
  reset(first, isEdit) {
    for (const key of this.#answers.keys()) {
      const [ask, tab, , look] = JSON.parse(key);
      if (!(isEdit && tab === "split" && (ask === "listing" || ask === "view" && !look.mode)))
        this.#answers.delete(key);
    }
    if (!first) return;
    this.#answers.set(JSON.stringify(["listing", first.tab]), Promise.resolve(first.listing));
    this.#answers.set(JSON.stringify(["view", first.tab, first.step, {}]), Promise.resolve(first.view));
  }
};

// widgets/files.js
var MAX_UPLOAD = 7e6;
function download({ name, data }) {
  const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(data), (char) => char.charCodeAt(0))]));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 6e4);
}
async function chooseFile() {
  const input = h("input", { type: "file" });
  await new Promise((resolve) => Object.assign(input, { onchange: resolve, oncancel: resolve }).click());
  const [file] = input.files;
  if (!file) return null;
  if (file.size > MAX_UPLOAD)
    throw new Error(`${file.name} is over 7 MB. Put it where Python can read it, and give its path.`);
  const reader = new FileReader();
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
  return [file.name, String(reader.result).split(",")[1] ?? ""];
}

// widgets/help.js
var SHAPES = [
  ["Grey pill", "a parameter, or the return"],
  ["Rounded box", "an elementwise op, or a view"],
  ["Funnel", "a reduction"],
  ["Heavy box", "a library call"],
  ["Side bars", "a call"],
  ["Hexagon", "If, While or Case"],
  ["Dashed box", "a host op, an unknown op, or one yet to expand"],
  ["(Brackets)", "constants and weights that an op reads"],
  ["Dashed edge", "an order, with no value"],
  ["Dotted edge", "replaced by a recomputed copy"],
  ["\u25B8 \u25BE", "expand or collapse a kernel or a function"],
  ["\u22EF", "neighbours that are not drawn"]
];
var KEYS = [
  ["\u2190 \u2192 Home End", "step"],
  ["1 to 5", "go to a tab"],
  ["Click, Shift-click", "select an op, and a second"],
  ["Escape", "clear the selection"],
  ["Drag, wheel", "pan"],
  ["Ctrl-wheel, + \u2212", "zoom"],
  ["f", "fit the picture"],
  ["/ then Enter", "search, and go to the next match"],
  ["n", "next change, in Passes"],
  ["m, c", "merge or cut at the selection, in Split"],
  ["z, Shift-z", "undo, redo"],
  ["?", "this sheet"]
];
function helpSheet() {
  const part = (title, rows) => h("div", {}, h("h4", {}, title), factList(rows));
  return h("div.gk-help", {}, part("Legend", SHAPES), part("Mouse and keys", KEYS));
}

// widgets/header.js
var Header = class {
  #choices = h("span.gk-choices");
  #summary = h("span.gk-summary");
  #failure = h("div.gk-failure", { role: "alert" });
  help = menu("?", helpSheet());
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.help.firstChild.ariaLabel = "Legend and keys";
    const live = app.isLive ? [this.#openMenu(), this.#exportMenu()] : [];
    const controls = h("div.gk-header", {}, this.#choices, this.#summary, app.search.element, ...live, this.help);
    this.element = h("header", {}, controls, this.#failure);
  }
  /** @param {boolean} isEdit which changes only the summary */
  update(isEdit) {
    const { app } = this;
    const { name, graphs, planner, summary, failure } = app.overview;
    const planners = [...app.overview.planners, ...app.overview.own_planners];
    fill(this.#summary, summary);
    this.#summary.title = summary;
    fill(this.#failure, failure && `\u26A0 ${failure}`);
    if (!app.isLive) fill(this.#choices, h("b", {}, `${name} \xB7 ${planner}`));
    if (isEdit || !app.isLive) return;
    fill(
      this.#choices,
      picker("Graph", graphs, name, (choice) => graphs.includes(choice) && app.act("graph", choice)),
      picker("Planner", planners, planner, (choice) => planners.includes(choice) && app.act("planner", choice))
    );
  }
  #openMenu() {
    const { app } = this;
    const path = h("input", {
      type: "text",
      ariaLabel: "Path",
      placeholder: "A file or a dump folder, where Python runs"
    });
    const sizes = h("input", { type: "text", ariaLabel: "Sizes", placeholder: "For ONNX, sizes such as batch=8" });
    const open = button("Open this path", () => path.value.trim() && app.act("open", path.value.trim(), sizes.value));
    path.onkeydown = (event) => {
      if (event.key === "Enter") open.click();
    };
    const upload = () => app.attempt(() => chooseFile().then((file) => file && app.client.ask("upload", ...file, sizes.value)));
    return menu("Open", path, sizes, open, button("Choose a file on this computer\u2026", upload));
  }
  #exportMenu() {
    const { app } = this;
    const save = (format) => () => app.attempt(
      async () => download(await app.client.ask("export", format, { ...app.look(), beside: app.split.beside }))
    );
    const pictures = ["svg", "png", "pdf", "dot"].map(
      (format) => button(`The picture as ${format.toUpperCase()}`, save(format))
    );
    return menu("Export", ...pictures, button("Everything, as one HTML page", save("html")));
  }
};

// widgets/minimap.js
var Minimap = class {
  #frame = s("rect", { class: "frame" });
  #size = [1, 1];
  element = s("svg", { class: "gk-minimap" });
  /** @param {(x: number, y: number) => void} centre on a point of the picture */
  constructor(centre) {
    const go = (event) => {
      if (event.buttons !== 1) return;
      const matrix = (
        /** @type {SVGSVGElement} */
        this.element.getScreenCTM()?.inverse()
      );
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix);
      centre(x, y);
    };
    Object.assign(this.element, { onpointerdown: go, onpointermove: go });
  }
  /** @param {import("./types.js").Picture} picture */
  show({ width, height, nodes }) {
    this.#size = [width, height];
    const scale = Math.min(130 / width, 130 / height);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
    Object.assign(this.element.style, {
      width: `${Math.max(width * scale, 36)}px`,
      height: `${Math.max(height * scale, 36)}px`
    });
    fill(
      this.element,
      s("path", { d: nodes.map(({ rect: [x, y, w, tall] }) => `M${x},${y}h${w}v${tall}h${-w}z`).join("") }),
      this.#frame
    );
  }
  /** @param {number} x @param {number} y @param {number} width @param {number} height in the picture's units */
  frame(x, y, width, height) {
    const isWhole = x <= 1 && y <= 1 && x + width >= this.#size[0] - 1 && y + height >= this.#size[1] - 1;
    this.element.style.display = isWhole ? "none" : "";
    for (const [name, value] of Object.entries({ x, y, width, height })) this.#frame.setAttribute(name, String(value));
  }
};

// widgets/canvas.js
var READABLE = 0.72;
var MARGIN = 10;
var Canvas = class {
  /** @type {import("./types.js").Picture | null} */
  picture = null;
  /** @type {Map<string, import("./types.js").NodeInfo>} */
  nodes = /* @__PURE__ */ new Map();
  /** @type {Canvas | null} pans and zooms with this one */
  twin = null;
  view = { x: 0, y: 0, scale: 1 };
  layer = s("g");
  title = h("div.gk-canvas-title");
  #svg = s("svg", { class: "gk-graph" }, this.layer);
  #notice = h("div.gk-notice");
  #minimap = new Minimap((x, y) => this.#centre(x, y));
  #moved = false;
  // by the user, since the picture opened
  #size = [0, 0];
  #shownAt = 0;
  /** @param {import("./app.js").App} app */
  constructor(app) {
    const tools = h(
      "div.gk-tools",
      {},
      iconButton("+", "Zoom in", () => this.zoom(1.25)),
      iconButton("\u2212", "Zoom out", () => this.zoom(0.8)),
      iconButton("Fit", "Fit the whole picture", () => this.fit())
    );
    this.element = h(
      "div.gk-canvas",
      { tabIndex: 0 },
      this.#svg,
      this.title,
      this.#notice,
      this.#minimap.element,
      tools
    );
    this.#listen(app);
    new ResizeObserver(() => this.#onResize()).observe(this.element);
  }
  get isPartial() {
    return this.nodes.size < (this.picture?.total ?? 0);
  }
  /** @param {import("./types.js").Picture} picture */
  show(picture) {
    if (picture === this.picture) return;
    const isSame = picture.body === this.picture?.body;
    this.picture = picture;
    this.nodes = new Map(picture.nodes.map((node) => [node.name, node]));
    this.layer.innerHTML = picture.body;
    this.#minimap.show(picture);
    const part = `${picture.nodes.length} of ${picture.total.toLocaleString("en")} nodes`;
    fill(this.#notice, this.isPartial && part, this.isPartial && h("span.gk-live", {}, " \xB7 double-click to centre"));
    fill(this.title, picture.title || null);
    if (isSame) return;
    this.#shownAt = performance.now();
    this.#open();
  }
  fit() {
    for (const canvas of [this, this.twin]) if (canvas) canvas.#open(0);
  }
  /** @param {number} factor */
  zoom(factor) {
    this.#move(factor, [this.element.clientWidth / 2, this.element.clientHeight / 2]);
  }
  /** Pan, if need be, so that a node is in sight. @param {string | undefined} name */
  follow(name) {
    const rect = this.nodes.get(name ?? "")?.rect;
    if (!rect) return;
    const { x, y, scale } = this.view;
    const keep = (offset, start, size, room) => offset + start * scale >= 0 && offset + (start + size) * scale <= room ? offset : room / 2 - (start + size / 2) * scale;
    const { clientWidth, clientHeight } = this.element;
    this.#set(keep(x, rect[0], rect[2], clientWidth), keep(y, rect[1], rect[3], clientHeight), scale);
  }
  /** Give a class to the named nodes, and take it from the others. @param {string} css @param {string[]} names */
  mark(css, names) {
    const wanted = new Set(names);
    for (const node of this.all(".node")) node.classList.toggle(css, wanted.has(node.dataset.name ?? ""));
  }
  /** @param {string} selector @returns {NodeListOf<SVGElement>} */
  all(selector) {
    return this.layer.querySelectorAll(selector);
  }
  /** In a partial picture, the inspector that opens on a click must not move what a second click would hit. */
  #onResize() {
    const size = [this.element.clientWidth, this.element.clientHeight];
    const isLarge = size.some((length, axis) => Math.abs(length - this.#size[axis]) > 300);
    if ((!this.isPartial || isLarge || performance.now() - this.#shownAt < 200) && !this.#moved) this.#open();
    else this.#set(this.view.x, this.view.y, this.view.scale);
  }
  /** Show the whole picture if that is at least `least` to scale, and else its focus. */
  #open(least = READABLE) {
    const { clientWidth: width, clientHeight: height } = this.element;
    this.#size = [width, height];
    if (!this.picture || !width) return;
    const whole = Math.min((width - 2 * MARGIN) / this.picture.width, (height - 2 * MARGIN) / this.picture.height);
    const scale = Math.min(Math.max(whole, least), 1.15);
    const [x, y, w, tall] = this.nodes.get(this.picture.focus[0])?.rect ?? this.picture.nodes.map((node) => node.rect).sort((a, b) => a[1] - b[1])[0] ?? [0, 0, 0, 0];
    const place = (room, size, centre) => size * scale <= room ? (room - size * scale) / 2 : Math.min(MARGIN, Math.max(room - size * scale - MARGIN, room / 2 - centre * scale));
    this.#moved = least < READABLE;
    this.#set(place(width, this.picture.width, x + w / 2), place(height, this.picture.height, y + tall / 2), scale);
  }
  /** @param {number} x @param {number} y @param {number} scale */
  #set(x, y, scale) {
    this.view = { x, y, scale };
    this.layer.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    this.#minimap.frame(-x / scale, -y / scale, this.element.clientWidth / scale, this.element.clientHeight / scale);
  }
  /** @param {number} x @param {number} y */
  #centre(x, y) {
    const { view, element } = this;
    this.#move(
      1,
      [0, 0],
      [element.clientWidth / 2 - x * view.scale - view.x, element.clientHeight / 2 - y * view.scale - view.y]
    );
  }
  /** Scale about a point of the pane, then shift; the twin does the same. */
  #move(factor = 1, about = [0, 0], shift = [0, 0]) {
    for (const canvas of [this, this.twin]) {
      if (!canvas) continue;
      const { x, y, scale } = canvas.view;
      const by = Math.min(Math.max(scale * factor, 0.02), 4) / scale;
      canvas.#moved = true;
      canvas.#set(about[0] + (x - about[0]) * by + shift[0], about[1] + (y - about[1]) * by + shift[1], scale * by);
    }
  }
  /** @param {import("./app.js").App} app */
  #listen(app) {
    const svg = this.#svg;
    const dataAt = (event, key) => (
      /** @type {any} */
      event.target.closest(`[data-${key}]`)?.dataset[key]
    );
    let dragged = 0;
    svg.onpointerdown = () => {
      dragged = 0;
    };
    svg.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      if (dragged <= 4) return;
      svg.setPointerCapture(event.pointerId);
      this.#move(1, [0, 0], [event.movementX, event.movementY]);
    };
    svg.onclick = (event) => {
      if (dragged > 4) return;
      if (dataAt(event, "toggle")) app.toggle(dataAt(event, "toggle"));
      else app.pick(dataAt(event, "name"), event.shiftKey || event.ctrlKey || event.metaKey);
    };
    svg.ondblclick = (event) => dataAt(event, "name") && this.isPartial && app.isLive && app.refresh(dataAt(event, "name"));
    svg.onwheel = (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && document.activeElement !== this.element) return;
      event.preventDefault();
      const { left, top } = svg.getBoundingClientRect();
      if (zooms) this.#move(Math.exp(-event.deltaY / 300), [event.clientX - left, event.clientY - top]);
      else this.#move(1, [0, 0], [-event.deltaX, -event.deltaY]);
    };
  }
};

// widgets/panel.js
var Panel = class {
  /** @type {import("./canvas.js").Canvas[]} */
  canvases = [];
  element = h("div.gk-panel");
  tools = h("div.gk-toolbar");
  // beside the tabs
  mode = "";
  showsNodeCard = true;
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
  }
  /** The canvases that can be seen. */
  get inSight() {
    return this.canvases.filter((canvas) => canvas.picture && canvas.element.offsetParent);
  }
  /** @returns {import("./types.js").Look} */
  look() {
    return this.mode ? { mode: this.mode } : {};
  }
  /** @param {string} mode */
  setMode(mode) {
    this.mode = this.element.dataset.mode = mode;
    this.app.refresh();
  }
  /** @param {import("./types.js").Listing} listing */
  steps(listing) {
    return listing.steps;
  }
  /** @param {import("./types.js").Step} _step */
  hides(_step) {
    return false;
  }
  /** @param {import("./types.js").Step[]} _steps @param {number} step @returns {Promise<import("./types.js").View>} */
  load(_steps, step) {
    return this.app.view(step);
  }
  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} _steps @param {number} _step */
  show(view, _steps, _step) {
    for (const [index, picture] of view.pictures.entries()) this.canvases[index].show(picture);
  }
  /** For the inspector. @param {import("./types.js").Step} _step @param {string[]} _selection @returns {import("./dom.js").Child[]} */
  cards(_step, _selection) {
    return [];
  }
  /** Keys of its own. @returns {Record<string, () => void>} */
  keys() {
    return {};
  }
};

// widgets/inlining.js
var InliningPanel = class extends Panel {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.subject"), "the call site"),
      h("span", {}, h("b.added", {}, "+"), "brought in by the step before")
    );
    fill(
      this.tools,
      segments({ "": "Call site", calls: "Call graph" }, (mode) => this.setMode(mode))
    );
    fill(this.element, this.canvases[0].element, legend);
  }
  /** @param {import("./types.js").Step[]} steps @param {number} step */
  load(steps, step) {
    const view = this.app.view(step);
    if (step + 1 < steps.length) this.app.view(step + 1).catch(() => {
    });
    return view;
  }
  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} steps @param {number} step */
  show(view, steps, step) {
    super.show(view, steps, step);
    this.canvases[0].mark("subject", this.mode ? view.pictures[0].focus : steps[step].subjects?.slice(0, 1) ?? []);
  }
  /** @param {import("./types.js").Step} step */
  cards({ subjects, override, checks, heading }) {
    const choose = (choice) => this.app.act("override", subjects?.[0], choice);
    const choices = this.app.isLive && override && picker("This call site", ["by the rules", "force", "forbid"], override, choose);
    return [
      choices ? h("label.gk-card.gk-override", {}, "This call site", choices) : null,
      checks?.length ? h("section.gk-card", {}, h("h3", {}, heading), ...checkList(checks)) : null
    ];
  }
};

// widgets/kernels.js
var KernelsPanel = class extends Panel {
  showsNodeCard = false;
  // the source needs the room
  #code = h("div.gk-code");
  #origin = h("div.gk-legend.gk-origin");
  /** @type {[HTMLElement, string][]} each line, and the op that it comes from */
  #lines = [];
  #step = 0;
  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const save = () => app.attempt(async () => download(await app.client.ask("script", this.#step)));
    fill(this.tools, app.isLive && button("Save as a CuPy script", save));
    fill(this.element, h("div.gk-panes.gk-kernel", {}, this.canvases[0].element, this.#code), this.#origin);
  }
  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} steps @param {number} step */
  show(view, steps, step) {
    super.show(view, steps, step);
    [this.#lines, this.#step] = [[], step];
    const launches = view.launches;
    fill(this.#code, ...launches.map((launch) => this.#section(launch)));
    this.#code.scrollTop = 0;
    const places = this.#code.querySelectorAll(".gk-resources");
    if (!this.app.isLive || !places.length) return;
    setTimeout(async () => {
      const figures = places[0].isConnected ? await this.app.client.get("resources", step).catch(() => []) : [];
      for (const [index, text] of figures.entries()) fill(places[index], ` \xB7 ${text}`);
    }, 300);
  }
  /** @param {Launch} launch */
  #section({ heading, words, lines }) {
    const rows = lines.map(([html, op]) => {
      const row = h(`div.gk-line.${op && "traced"}`, { innerHTML: html, onclick: () => op && this.app.select([op]) });
      this.#lines.push([row, op]);
      return row;
    });
    const start = lines.findIndex(([html]) => html.includes("__global__"));
    const split = lines.slice(0, Math.max(start, 0)).findLastIndex(([html]) => !html) + 1;
    const helpers = split > 0 && h("details", {}, h("summary", {}, `${split} lines of helpers`), ...rows.slice(0, split));
    const title = h("h4", {}, heading, lines.length > 0 && h("span.gk-resources"), h("small", {}, words));
    return h("section", {}, title, h("div.gk-listing", {}, helpers, ...rows.slice(split)));
  }
  /** @param {import("./types.js").Step} _step @param {string[]} selection */
  cards(_step, selection) {
    const ops = selection.map(
      (name) => this.#lines.some(([, op]) => op === name) ? name : name.replace(/^[^/]*\//, "")
    );
    const marked = this.#lines.filter(([row, op]) => row.classList.toggle("selected", ops.includes(op)));
    if (marked.length) reveal(this.#code, marked[0][0]);
    const node = this.canvases[0].nodes.get(selection[0]);
    fill(
      this.#origin,
      node ? h("b.gk-name", {}, node.title) : "Click an op to mark its lines, or a line to find its op.",
      sourceLine(node?.source)
    );
    return [];
  }
};

// widgets/passes.js
var MARK_SIGNS = { added: "+", removed: "\u2212", changed: "~" };
var LINE_KINDS = { "+": "added", "-": "removed", "@": "gap" };
var PassesPanel = class extends Panel {
  #hidesUnchanged = false;
  #showsLog = false;
  /** @type {string[]} */
  #changes = [];
  #against = h("select", { ariaLabel: "Compare with", onchange: () => this.app.refresh() });
  #diff = h("div.gk-code.gk-diff");
  #counts = h("span.gk-counts");
  #onward = h("span");
  /** @type {import("./types.js").Step[]} */
  #listed = [];
  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    const [before, after] = [new Canvas(app), new Canvas(app)];
    [before.twin, after.twin, this.canvases] = [after, before, [before, after]];
    fill(
      this.tools,
      this.#onward,
      app.isLive && h("label.gk-switch", {}, "against", this.#against),
      button("Next change", () => this.#nextChange()),
      segments({ "": "Graph", text: "Text" }, (mode) => this.setMode(mode))
    );
    const legend = h(
      "div.gk-legend",
      {},
      this.#counts,
      checkbox("hide unchanged passes", (on) => {
        this.#hidesUnchanged = on;
        app.refresh(app.around);
        app.attempt(() => this.#survey());
      }),
      checkbox("list the decisions", (on) => {
        this.#showsLog = on;
        app.inspect();
      })
    );
    fill(this.element, h("div.gk-panes", {}, before.element, after.element), this.#diff, legend);
  }
  look() {
    return { ...super.look(), ...this.#against.value ? { against: Number(this.#against.value) } : {} };
  }
  /** @param {import("./types.js").Listing} listing */
  steps({ steps }) {
    if (steps !== this.#listed) {
      const passes = steps.map((step, index) => h("option", { value: index }, `after ${index + 1}. ${step.label}`));
      fill(
        this.#against,
        h("option", { value: "" }, "the pass before"),
        h("option", { value: -1 }, "the start"),
        ...passes
      );
    }
    this.#listed = steps;
    return steps;
  }
  /** @param {import("./types.js").Step} step */
  hides(step) {
    return this.#hidesUnchanged && Boolean(step.dim);
  }
  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} steps @param {number} step */
  show(view, steps, step) {
    super.show(view, steps, step);
    const lines = view.diff ?? [];
    fill(this.#diff, ...lines.map((line) => h(`div.gk-line.${LINE_KINDS[line[0]] ?? ""}`, {}, line)));
    this.#changes = (view.changes ?? []).filter(
      (name) => this.app.isLive || this.canvases.some((canvas) => canvas.nodes.has(name))
    );
    const marks = Object.entries(MARK_SIGNS).map(
      ([mark2, sign]) => h("span", {}, h(`b.${mark2}`, {}, sign), `${view.counts?.[mark2] ?? 0} ${mark2}`)
    );
    fill(this.#counts, ...view.counts ? marks : []);
    const { file, mark } = steps[step];
    const canGoOn = this.app.isLive && file !== void 0 && !mark;
    fill(this.#onward, canGoOn && button("Go on from here", () => this.app.act("graph", file)));
  }
  /** @param {import("./types.js").Step} step */
  cards(step) {
    return this.#showsLog ? [logCard(step.log?.length ? step.log : ["This pass recorded no decision."])] : [];
  }
  keys() {
    return { n: () => this.#nextChange() };
  }
  /** Read the files of a large dump folder one by one, for as long as unchanged passes are to be hidden. */
  async #survey() {
    const steps = this.#listed;
    for (const [index, step] of steps.entries()) {
      if (!this.app.isLive || !this.#hidesUnchanged || steps !== this.#listed) return;
      if (step.dim !== void 0) continue;
      Object.assign(step, await this.app.client.get("survey", index));
      if (this.app.panel === this) await this.app.refresh(this.app.around);
    }
  }
  #nextChange() {
    if (this.mode) {
      const starts = [...this.#diff.querySelectorAll(":is(.added, .removed):not(:is(.added, .removed) + *)")];
      const next = starts[(starts.findIndex((line) => line.classList.contains("selected")) + 1) % starts.length];
      for (const line of starts) line.classList.toggle("selected", line === next);
      if (next) reveal(this.#diff, next);
    } else if (this.#changes.length) {
      const at = this.#changes.indexOf(this.app.selection[0]);
      this.app.goTo(this.#changes[(at + 1) % this.#changes.length]);
    }
  }
};

// widgets/search.js
var Search = class {
  input = h("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search",
    title: "By op, name, shape or dtype"
  });
  #count = h("span.gk-found", { ariaLive: "polite" });
  element = h("span.gk-search", {}, this.input, this.#count);
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.input.oninput = () => this.mark();
    this.input.onkeydown = (event) => {
      if (event.key === "Enter") app.attempt(() => this.#next(event.shiftKey ? -1 : 1));
    };
  }
  /** @returns {string[]} */
  get #terms() {
    return this.input.value.toLowerCase().replaceAll(", ", ",").split(" ").filter(Boolean);
  }
  /** Mark the matches that are drawn. */
  mark() {
    const terms = this.#terms;
    const canvases = this.app.panel.inSight;
    const nodes = terms.length ? canvases.flatMap((canvas) => [...canvas.nodes.values()]) : [];
    const found = [
      ...new Set(
        nodes.filter(({ words }) => terms.every((term) => words.toLowerCase().includes(term))).map(({ name }) => name)
      )
    ];
    for (const canvas of canvases) canvas.mark("found", found);
    fill(
      this.#count,
      terms.length > 0 && `${found.length}${canvases.some((canvas) => canvas.isPartial) ? " here" : ""}`
    );
    return found;
  }
  /** @param {number} way */
  async #next(way) {
    const { app } = this;
    const drawn = this.mark();
    const asks = app.isLive && app.tab !== "timing" && this.#terms.length && !app.panel.mode;
    const found = asks ? await app.client.get("search", app.tab, app.tab === "split" ? 0 : app.step, app.panel.look(), this.#terms) : drawn;
    if (!found.length) return;
    const from = found.indexOf(app.selection[0]);
    const at = from < 0 ? way < 0 ? found.length - 1 : 0 : (from + way + found.length) % found.length;
    await app.goTo(found[at]);
    fill(this.#count, `${at + 1}/${found.length}`);
  }
};

// widgets/areas.js
var AREA_COLOURS = 7;
var areaColour = (index) => `var(--gk-area-${index % AREA_COLOURS})`;
function byOp(groups) {
  return new Map(groups.flatMap((group) => group.ops.map((op) => [op, group])));
}
function replayAreas(ops, steps) {
  const groups = byOp(ops.map((op) => ({ ops: [op], copies: [] })));
  for (const [action, names] of steps.flatMap((step) => step.changes ?? [])) {
    const first = (
      /** @type {Group} */
      groups.get(names[0])
    );
    if (action === "copy") first.copies.push(...names.slice(1));
    for (const name of names) {
      const group = (
        /** @type {Group} */
        groups.get(name)
      );
      if (action === "merge" && group !== first) {
        for (const op of group.ops) groups.set(op, first);
        first.ops.push(...group.ops);
        first.copies.push(...group.copies);
      } else if (action === "detach") {
        group.ops = group.ops.filter((op) => op !== name);
        groups.set(name, { ops: [name], copies: [] });
      }
    }
  }
  return groups;
}
function paintAreas(canvas, groups, dress) {
  for (const region of canvas.all(".region")) {
    const { op, from = "", to = "" } = region.dataset;
    const group = op !== void 0 || groups.get(from) === groups.get(to) ? groups.get(op ?? from) : void 0;
    region.classList.toggle("shown", Boolean(group));
    if (group) region.style.setProperty("--area", dress(group).colour);
  }
  const joinedTo = /* @__PURE__ */ new Map();
  const piece = (op) => joinedTo.has(op) ? piece(joinedTo.get(op) ?? "") : op;
  for (const edge of canvas.all(".edge")) {
    const { from = "", to = "" } = edge.dataset;
    const [source, target] = [groups.get(from), groups.get(to)];
    const copied = Boolean(source !== target && target?.copies.includes(from));
    edge.classList.toggle("copied", copied);
    const weight = (
      /** @type {SVGElement | null} */
      edge.querySelector(".weight")
    );
    if (weight) {
      weight.dataset.bytes ??= weight.textContent ?? "";
      weight.textContent = copied ? "recomputed" : weight.dataset.bytes;
    }
    edge.classList.toggle("cut", Boolean(source && target && source !== target && !copied));
    if (source && source === target && piece(from) !== piece(to)) joinedTo.set(piece(to), piece(from));
  }
  for (const old of canvas.all(".area-number")) old.remove();
  const labelled = /* @__PURE__ */ new Set();
  for (const { name, rect } of canvas.nodes.values()) {
    const group = groups.get(name);
    const { colour = "", label = "" } = group ? dress(group) : {};
    if (!label || labelled.has(piece(name))) continue;
    labelled.add(piece(name));
    const width = Math.max(18, 7 * label.length + 8);
    const place = {
      class: "area-number",
      transform: `translate(${rect[0] + 3},${rect[1] - 11})`,
      style: `--area:${colour}`
    };
    canvas.layer.append(
      s("g", place, s("rect", { x: -width, width, height: 18, rx: 9 }), s("text", { x: -width / 2, y: 13 }, label))
    );
  }
}

// widgets/editing.js
function opCard(app, op, area, isReduction) {
  const stitch = (kind) => app.act("edit", "set_stitch", op, kind === "none" ? null : kind);
  const modes = picker("Mode", ["composite", "basic"], area.mode, (mode) => app.act("edit", "set_mode", op, mode));
  return h(
    "div.gk-actions",
    {},
    button("Cut here", () => app.act("edit", "cut", op)),
    button("Move out", () => app.act("edit", "move", op)),
    h("label.gk-switch", {}, "mode", modes),
    isReduction && h(
      "label.gk-switch",
      {},
      "stitch",
      picker("Stitch", ["none", "common", "atomic"], area.stitch[op] ?? "none", stitch)
    ),
    h("p.gk-hint", {}, "Shift-click another op to ask why the two are apart, and to merge them.")
  );
}
function whyNotCard(app, a, b) {
  function told({ reason, outlook, checks, path, legal, larger, editable }) {
    const [producer, consumer] = path[0] === b ? [b, a] : [a, b];
    const actions = h(
      "div.gk-actions",
      {},
      button("Merge", () => app.act("edit", "merge", a, b), legal ? "gk-primary" : "gk-button"),
      larger.length > 0 && button(`Merge all ${larger.length} areas`, () => app.act("edit", "merge", ...larger), "gk-primary"),
      button(`Move ${a} to ${b}`, () => app.act("edit", "move", a, b)),
      button(`Recompute ${producer} in ${consumer}`, () => app.act("edit", "recompute", producer, consumer))
    );
    return [
      h("p", {}, reason),
      outlook && h("p.gk-outlook", {}, outlook),
      outlook && editable && app.isLive && actions,
      ...checkList(checks)
    ];
  }
  return h(
    "section.gk-card.gk-why",
    {},
    h("h3", {}, `Why not ${a} with ${b}?`),
    later(app.client.get("why_not", a, b).then(told))
  );
}
function decisionCard(app, { heading, checks, reversal, sentence }, index) {
  const label = reversal === "force" ? "Force it, and replay the rest" : "Veto it, and replay the rest";
  const reverse = app.isLive && Boolean(reversal) && h(
    "div.gk-actions",
    {},
    button(label, () => app.act("reverse", index, reversal))
  );
  const body = checks ? checkList(checks) : [later(app.client.get("checks", index).then(checkList))];
  return h(
    "section.gk-card",
    {},
    h("h3", {}, heading),
    reverse,
    checks?.length === 0 && h("p.gk-hint", {}, sentence),
    ...body
  );
}

// widgets/split.js
var MAX_CARDS = 60;
var SplitPanel = class extends Panel {
  /** @type {Map<string, number>} each op's area in the finished plan */
  #home = /* @__PURE__ */ new Map();
  /** @type {import("./types.js").Overview["plan"] | null} the one that is drawn */
  #plan = null;
  /** @type {{view: import("./types.js").View, planned: number} | null} */
  #last = null;
  #step = 0;
  #isResult = true;
  #showsRefusals = false;
  #beside = h("select", { ariaLabel: "Beside it", onchange: () => this.app.refresh(this.app.around) });
  #flags = h("span.gk-choices");
  #undo = iconButton("\u21B6", "Undo", () => this.app.act("undo"));
  #redo = iconButton("\u21B7", "Redo", () => this.app.act("redo"));
  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    const [mine, other] = [new Canvas(app), new Canvas(app)];
    [mine.twin, other.twin, this.canvases] = [other, mine, [mine, other]];
    const files = menu(
      "Plan",
      button("Save the plan", () => app.attempt(async () => download(await app.client.ask("save_plan")))),
      button(
        "Load a plan\u2026",
        () => app.attempt(() => chooseFile().then((file) => file && app.client.ask("load_plan", ...file)))
      )
    );
    fill(
      this.tools,
      ...app.isLive ? [this.#flags, this.#undo, this.#redo, files] : [],
      h("label.gk-switch", {}, "beside it", this.#beside),
      segments({ "": "Ops", areas: "Area graph" }, (mode) => this.setMode(mode))
    );
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.area"), "an area"),
      h("span", {}, h("em", {}, "4 MB"), "a cut edge goes through memory"),
      checkbox("show refusals", (on) => {
        this.#showsRefusals = on;
        app.refresh(app.around);
      })
    );
    fill(this.element, h("div.gk-panes", {}, mine.element, other.element), legend);
  }
  /** The name of the plan that is shown beside this one. @returns {string} */
  get beside() {
    return this.#beside.value;
  }
  /** @param {import("./types.js").Listing} listing */
  steps(listing) {
    return [...listing.steps, ...this.app.overview.plan.steps];
  }
  /** @param {SplitStep} step */
  hides(step) {
    return step.mark === "no" && !this.#showsRefusals;
  }
  /** One picture serves every step, unless it is partial and lacks the step's ops. @param {SplitStep[]} steps @param {number} step */
  async load(steps, step) {
    const { app } = this;
    if (this.mode) return app.view(0);
    const subject = steps[step].subjects?.[0];
    const serves = (view2) => !subject || view2.pictures[0].nodes.some((node) => node.name === subject);
    const wanted = await app.view(0);
    const last = this.#last?.planned === app.overview.planned && !app.hasOwnLook ? this.#last.view : wanted;
    const view = [last, wanted].find(serves) ?? (app.around ? wanted : await app.view(0, subject));
    this.#last = { view, planned: app.overview.planned };
    return { ...view, other: this.#beside.value && await app.client.get("beside", this.#beside.value) };
  }
  /** @param {import("./types.js").View} view @param {SplitStep[]} steps @param {number} step */
  show(view, steps, step) {
    const [canvas, other] = this.canvases;
    const { plan, history, summary, flags } = this.app.overview;
    const { subjects = [], mark } = steps[step];
    fill(
      this.#flags,
      ...Object.entries(flags).map(([flag, on]) => checkbox(flag, (value) => this.app.act("flag", flag, value), on))
    );
    const { beside } = this;
    const names = ["", "planned", ...this.app.overview.planners];
    fill(this.#beside, ...names.map((value) => h("option", { value, selected: value === beside }, value || "nothing")));
    [this.#undo.disabled, this.#redo.disabled] = history.map((can) => !can);
    [this.#step, this.#isResult] = [step, step === steps.length - 1];
    this.#plan = plan;
    this.#home = new Map(plan.areas.flatMap((ops, index) => ops.map((op) => [op, index])));
    other.element.hidden = !view.other;
    canvas.show(view.pictures[0]);
    canvas.mark("subject", subjects);
    canvas.follow(subjects[0]);
    fill(canvas.title, view.other ? `This plan: ${summary.split("\u2192 ")[1]}` : null);
    if (this.mode) return;
    const groups = replayAreas([...this.#home.keys()], steps.slice(0, step + 1));
    const settled = steps.slice(step + 1).every((after) => !after.changes?.length);
    paintAreas(canvas, groups, ({ ops }) => {
      const index = this.#home.get(ops[0]) ?? 0;
      return {
        colour: settled || ops.length > 1 ? areaColour(index) : "var(--gk-faint)",
        label: settled ? `${index + 1}` : ""
      };
    });
    for (const edge of canvas.all(".edge")) {
      edge.classList.toggle(
        "refused",
        mark === "no" && edge.dataset.from === subjects[0] && edge.dataset.to === subjects[1]
      );
    }
    if (!view.other) return;
    other.show(view.pictures[0]);
    fill(other.title, `${this.#beside.value}: ${view.other.summary}`);
    const numbers = new Map(
      view.other.areas.map((area, index) => [area, index])
    );
    paintAreas(other, byOp(view.other.areas), (area) => ({
      colour: areaColour(numbers.get(area)),
      label: `${numbers.get(area) + 1}`
    }));
  }
  /** @param {SplitStep} step @param {string[]} selection */
  cards(step, selection) {
    const { app } = this;
    if (this.#plan !== app.overview.plan) return [];
    const ops = selection.filter((name) => this.#home.has(name));
    if (ops.length === 2) return [whyNotCard(app, ops[0], ops[1])];
    if (!this.#isResult && step.subjects) return [decisionCard(app, step, this.#step)];
    if (!this.#isResult) return [h("section.gk-card.gk-hint", {}, step.sentence)];
    const drawn = (ops.length ? ops : [...this.canvases[0].nodes.keys()]).flatMap((name) => this.#home.get(name) ?? []);
    const indices = [...new Set(drawn)].sort((a, b) => a - b).slice(0, MAX_CARDS);
    const cards = (facts2) => indices.map((index) => this.#areaCard(index, facts2[index], ops[0]));
    const { facts } = app.overview.plan;
    return facts ? cards(facts) : [later(app.client.get("facts", indices).then(cards))];
  }
  /** @param {number} index @param {import("./types.js").AreaFacts} area @param {string | undefined} op the selected one */
  #areaCard(index, area, op) {
    const number = h("b.gk-area-number", { style: `--area:${areaColour(index)}` }, String(index + 1));
    const isReduction = [...this.canvases[0].all(".node.reduce")].some((node) => node.dataset.name === op);
    const actions = op !== void 0 && this.app.isLive && opCard(this.app, op, area, isReduction);
    return h(
      "section.gk-card.gk-area",
      {},
      h("h3", {}, number, h("span", {}, area.title)),
      factList(area.facts),
      actions
    );
  }
  keys() {
    const [a, b] = this.app.selection;
    return { m: () => b && this.app.act("edit", "merge", a, b), c: () => a && this.app.act("edit", "cut", a) };
  }
};

// widgets/charts.js
var METHODS = {
  "wall clock": "",
  graph: ", each replayed as a CUDA graph",
  launches: ", with their launches queued ahead",
  "graph + host": ", each replayed as a CUDA graph. The times include Python's",
  "launches + host": ". The times include Python's, because the GPU had to wait for it"
};
function scaled(value, units) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value * 1.0005) / 3), 0), units.length - 1);
  return `${Number((value / 1e3 ** power).toPrecision(3))} ${units[power]}`;
}
var duration = (us) => scaled(us, ["\xB5s", "ms", "s"]);
var byteSize = (count) => scaled(count, ["B", "kB", "MB", "GB"]);
var planClass = (plan, fromLast) => plan === "unfused" ? "baseline" : fromLast ? "planned" : "present";
function timeBar(time, spread, longest) {
  const share = (us) => `${100 * us / longest}%`;
  return h(
    "div.gk-track",
    {},
    h("div.gk-fill", { style: `width:${share(time)}` }),
    h("div.gk-whisker", { style: `left:${share(time - spread / 2)};width:${share(spread)}` })
  );
}
function headline(plans) {
  const [plan, other] = plans.toReversed();
  if (plans.some((row) => !row.correct)) return "The results could not be shown to be right";
  if (!other) return `The ${plan.plan} plan takes ${duration(plan.time_us)}`;
  if (plan.against_previous === "within noise") return `The ${plan.plan} plan is within noise of ${other.plan}`;
  const factor = Math.max(plan.time_us / other.time_us, other.time_us / plan.time_us);
  return `The ${plan.plan} plan is ${factor.toFixed(2)}\xD7 ${plan.against_previous} than ${other.plan}`;
}
function planChart(plans) {
  const longest = Math.max(...plans.map((row) => row.time_us + row.spread_us / 2));
  const rows = plans.map((row, index) => {
    const check = row.correct ? `\u2713 error ${row.error ? row.error.toExponential(0) : 0}` : `\u2717 ${row.problem}`;
    return h(
      `div.gk-plan.${planClass(row.plan, plans.length - 1 - index)}`,
      {},
      h(
        "div",
        {},
        h("b", {}, row.plan),
        h("small", {}, `${row.launches} launch${row.launches === 1 ? "" : "es"} \xB7 ${byteSize(row.bytes)}`)
      ),
      h(
        "div",
        {},
        timeBar(row.time_us, row.spread_us, longest),
        h(`small.${row.correct ? "" : "gk-problem"}`, {}, check)
      ),
      h("div", {}, h("b", {}, duration(row.time_us)), h("small", {}, `\xB1 ${duration(row.spread_us / 2)}`))
    );
  });
  const method = `Measured on ${plans[0].device}, ${plans[0].cache} cache: the median of ${plans[0].repeats} whole runs${METHODS[plans[0].method]}.`;
  return h("section.gk-chart", {}, h("h2", {}, headline(plans)), h("p", {}, method), ...rows);
}
function kernelTables(tables, select) {
  const longest = Math.max(...tables.map(({ rows }) => (rows[0]?.total_us ?? 0) * 1.1));
  return tables.map(({ plan, rows }, index) => {
    const head = h(
      "tr",
      {},
      ...["kernel", "schedule", "bytes", "GB/s", "time", "count", "in all"].map((name) => h("th", {}, name))
    );
    const body = rows.map((row) => {
      const bar = () => timeBar(row.total_us, row.spread_us * row.count, longest);
      const measured = row.problem ? [h("td.gk-problem", { colSpan: 4 }, row.problem)] : [row.gb_per_s.toFixed(1), duration(row.time_us), `\xD7 ${row.count}`, bar()].map((cell) => h("td", {}, cell));
      const known = [row.name, row.schedule, byteSize(row.bytes)].map((cell) => h("td", {}, cell));
      return h("tr", { title: row.ops.join(", "), onclick: () => select(row.ops.slice(0, 1)) }, ...known, ...measured);
    });
    const copy = rows.length ? `, which copies at ${rows[0].copy_gb_per_s.toFixed(0)} GB/s` : "";
    const caption = h(
      "caption",
      {},
      `Kernels of the ${plan} plan, each timed alone on ${rows[0]?.device ?? "nothing"}${copy}`
    );
    return h(`table.gk-table.${planClass(plan, index)}`, {}, caption, h("thead", {}, head), h("tbody", {}, ...body));
  });
}
function roofline(tables) {
  const points = tables.flatMap(
    ({ plan, rows }, index) => rows.filter((row) => row.time_us && row.work && row.bytes).map((row) => ({
      row,
      css: planClass(plan, index),
      x: Math.log10(row.work / row.bytes),
      y: Math.log10(row.work / row.time_us / 1e3)
    }))
  );
  if (!points.length) return null;
  const [copy, peak] = [Math.log10(points[0].row.copy_gb_per_s), Math.log10(points[0].row.peak_gop_per_s)];
  function axis(values, from, to) {
    const [low, high] = [Math.floor(Math.min(...values) - 0.1), Math.ceil(Math.max(...values) + 0.1)];
    const ticks = Array.from({ length: high - low + 1 }, (_, step) => low + step);
    return {
      low,
      high,
      ticks,
      at: (value) => from + (value - low) / (high - low) * (to - from)
    };
  }
  const x = axis([peak - copy, ...points.map((point) => point.x)], 44, 330);
  const y = axis([peak, x.low + copy, ...points.map((point) => point.y)], 176, 22);
  const tick = (power) => Math.abs(power) > 3 ? `1e${power}` : String(Number((10 ** power).toPrecision(1)));
  const shapes = {
    baseline: "M-3,-3h6v6h-6z",
    planned: "M0,-5l4.5,8h-9z",
    present: "M-4.5,0a4.5,4.5 0 1,0 9,0a4.5,4.5 0 1,0 -9,0"
  };
  const roof = `M${x.at(x.low)},${y.at(x.low + copy)}L${x.at(peak - copy)},${y.at(peak)}H${x.at(x.high)}`;
  return s(
    "svg",
    { class: "gk-roofline", viewBox: "0 0 345 212", role: "img", "aria-label": "Roofline" },
    ...x.ticks.flatMap((t) => [
      s("path", { class: "grid", d: `M${x.at(t)},22V176` }),
      s("text", { x: x.at(t), y: 190 }, tick(t))
    ]),
    ...y.ticks.flatMap((t) => [
      s("path", { class: "grid", d: `M44,${y.at(t)}H330` }),
      s("text", { class: "end", x: 39, y: y.at(t) + 4 }, tick(t))
    ]),
    s("text", { x: 187, y: 206 }, "operations per byte"),
    s("text", { class: "start", x: 4, y: 11 }, "Roofline: billion operations per second"),
    s("path", { class: "roof", d: roof }),
    ...points.toReversed().map(
      (point) => s(
        "path",
        {
          class: `point ${point.css}`,
          d: shapes[point.css],
          transform: `translate(${x.at(point.x)},${y.at(point.y)})`
        },
        s("title", {}, point.row.name)
      )
    ),
    ...tables.flatMap(({ plan }, index) => [
      s("path", {
        class: `point ${planClass(plan, index)}`,
        d: shapes[planClass(plan, index)],
        transform: `translate(56,${33 + 14 * index})`
      }),
      s("text", { class: "start", x: 65, y: 37 + 14 * index }, plan)
    ])
  );
}

// widgets/support.js
function supportCell({ has_adapter, host_only, dynamic_shapes, sinkable, warning, reason }) {
  const abilities = [has_adapter && "adapter", dynamic_shapes && "dynamic shapes", sinkable && "sinks"].filter(Boolean);
  const verdict = host_only ? "host only" : abilities.join(", ") || "no adapter";
  const sign = h(`span.gk-sign.${warning ? "no" : "yes"}`, {}, warning ? "\u2717 " : "\u2713 ");
  return h("td", {}, sign, verdict, h("small", {}, reason));
}
function supportTable(rows) {
  const devices = rows[0]?.devices.map((cell) => cell.device) ?? [];
  const head = h("tr", {}, ...["class", ...devices].map((name) => h("th", {}, name)));
  const body = rows.map(
    ({ adapter, nodes, devices: devices2 }) => h("tr", {}, h("td", {}, adapter, h("small", {}, nodes)), ...devices2.map(supportCell))
  );
  return h("table.gk-support", {}, h("thead", {}, head), h("tbody", {}, ...body));
}

// widgets/timing.js
var TimingPanel = class extends Panel {
  #status = h("span.gk-status", { ariaLive: "polite" });
  #results = h("div.gk-results");
  #start = button("Check and time", () => this.app.act("time", this.device.value, this.cache.value), "gk-primary");
  #cancel = button("Cancel", () => this.app.act("cancel"));
  #drawn = "";
  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    const { devices } = app.overview;
    this.canvases = [new Canvas(app)];
    this.device = picker("Device", devices, devices[0], () => {
    });
    this.cache = picker("Cache", ["cold", "warm"], "cold", () => {
    });
    const settings = [h("label.gk-switch", {}, "device", this.device), h("label.gk-switch", {}, "cache", this.cache)];
    const controls = h("div.gk-controls", {}, this.#start, ...settings, this.#status, this.#cancel);
    fill(
      this.tools,
      segments({ "": "Chart", graph: "On the graph", support: "Support report" }, (mode) => this.setMode(mode))
    );
    fill(this.element, app.isLive && controls, this.#results, this.canvases[0].element);
  }
  async update() {
    const { progress, error, plans = [], kernels = [], painted = [] } = this.app.model.get("_timings");
    [this.#start.disabled, this.#cancel.hidden] = [Boolean(progress), !progress];
    fill(this.#status, progress || error);
    this.#status.classList.toggle("gk-problem", Boolean(error));
    [this.#results.hidden, this.canvases[0].element.hidden] = [this.mode === "graph", this.mode !== "graph"];
    const drawn = JSON.stringify([
      this.mode,
      this.app.overview.revision,
      this.app.around,
      plans[0],
      kernels.length,
      !progress
    ]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    if (this.mode === "graph") await this.#paint(painted);
    else if (this.mode === "support") fill(this.#results, supportTable((await this.app.client.get("support")).rows));
    else if (plans.length || kernels.length) {
      const top = h("div.gk-overall", {}, plans.length > 0 && planChart(plans), roofline(kernels));
      fill(this.#results, top, ...kernelTables(kernels, (ops) => this.app.select(ops)));
    } else {
      const hint = this.app.isLive ? "Check this plan's results, and time it against the planner's and the unfused one." : "No times were measured.";
      fill(this.#results, !progress && h("p.gk-empty", {}, hint));
    }
  }
  /** @param {import("./types.js").Row[]} kernels */
  async #paint(kernels) {
    const [canvas] = this.canvases;
    const { around, client, overview } = this.app;
    canvas.show((await client.get("view", "split", 0, around ? { around } : {})).pictures[0]);
    const areas = overview.plan.areas.map((ops) => ({ ops, copies: [], time: 0 }));
    const groups = byOp(areas);
    for (const { ops, time_us } of kernels) {
      const area = (
        /** @type {any} */
        groups.get(ops.findLast((op) => groups.has(op)))
      );
      if (area) area.time += time_us ?? 0;
    }
    const most = areas.reduce((longest, area) => Math.max(longest, area.time), 0);
    paintAreas(canvas, groups, ({ time }) => ({
      colour: `color-mix(in srgb, var(--gk-removed) ${time && 100 * time / most}%, var(--gk-faint))`,
      label: time ? duration(time) : ""
    }));
    fill(canvas.title, most ? "Each area's kernel, timed alone" : "Not timed yet");
  }
};

// widgets/app.js
var App = class {
  around = "";
  // the node that a partial picture is centred on
  /** @type {string[]} kernels and functions, collapsed or expanded by hand */
  #toggled = [];
  #tabs = h("div.gk-tabs", { role: "tablist" });
  #tools = h("div.gk-tab-tools");
  #error = h("div.gk-error", { role: "alert" });
  #stage = h("main.gk-stage");
  #inspector = h("aside.gk-inspector");
  #stepper = new Stepper((step) => this.#setStep(step));
  #seen = { revision: 0, planned: 0, tab: "" };
  #turn = 0;
  // an answer that arrives after a later request is dropped
  /** @param {import("./types.js").Model} model */
  constructor(model) {
    this.model = model;
    this.client = new Client(model);
    this.search = new Search(this);
    this.header = new Header(this);
    this.split = new SplitPanel(this);
    this.timing = new TimingPanel(this);
    this.panels = {
      passes: new PassesPanel(this),
      inlining: new InliningPanel(this),
      split: this.split,
      kernels: new KernelsPanel(this),
      timing: this.timing
    };
    for (const tab of this.overview.tabs) {
      this.#tabs.append(
        h(
          "button.gk-tab",
          { role: "tab", value: tab, onclick: () => this.#set("tab", tab) },
          tab[0].toUpperCase() + tab.slice(1)
        )
      );
    }
    const body = h("div.gk-body", {}, this.#stepper.list, this.#stage, this.#inspector, this.#error);
    const row = h("div.gk-tab-row", {}, this.#tabs, this.#tools);
    this.element = h("div.gk-explorer", { tabIndex: 0 }, this.header.element, row, body, this.#stepper.bar);
    this.element.dataset.lmSuppressShortcuts = "true";
    this.element.onkeydown = (event) => this.#onKey(event);
    model.on("msg:custom", (reply) => this.client.receive(reply));
    model.on("change:tab", () => this.refresh());
    model.on("change:_steps", () => this.refresh());
    model.on("change:_overview", () => this.refresh(this.around));
    model.on("change:selection", () => this.#onSelection());
    this.element.classList.toggle("gk-saved", !this.isLive);
    model.on("change:_timings", () => this.tab === "timing" && this.refresh(this.around));
    this.refresh();
  }
  /** @returns {import("./types.js").Overview} */
  get overview() {
    return this.model.get("_overview");
  }
  /** @returns {string} */
  get tab() {
    return this.model.get("tab");
  }
  /** @returns {string[]} */
  get selection() {
    return this.model.get("selection");
  }
  get isLive() {
    return this.overview.live;
  }
  get panel() {
    return this.panels[this.tab];
  }
  get step() {
    return this.#stepper.current;
  }
  get hasOwnLook() {
    return Boolean(this.around || this.#toggled.length);
  }
  /** @returns {import("./types.js").Look} */
  look(around = this.around) {
    return {
      ...this.panel.look(),
      ...around && { around },
      ...this.#toggled.length > 0 && { toggled: this.#toggled }
    };
  }
  /** @param {number} step @returns {Promise<import("./types.js").View>} */
  view(step, around = this.around) {
    return this.client.get("view", this.tab, step, this.look(around));
  }
  /** @param {string[]} names */
  select(names) {
    this.#set("selection", names);
  }
  /** A click on a node, or beside all of them. @param {string | undefined} name @param {boolean} adds */
  pick(name, adds) {
    const kept = adds ? this.selection.filter((other) => other !== name).slice(-1) : [];
    this.select(name === void 0 ? kept : [...kept, name]);
  }
  /** Select a node, and bring it into sight. @param {string} name */
  goTo(name) {
    this.select([name]);
    return this.#bringIntoSight(name);
  }
  async #onSelection() {
    await null;
    if (this.overview.revision !== this.#seen.revision) return;
    this.inspect();
    await this.#bringIntoSight(this.selection.at(-1));
  }
  /** @param {string | undefined} name */
  async #bringIntoSight(name) {
    const canvases = this.panel.inSight;
    if (name === void 0 || !canvases.length) return;
    if (!canvases.some((canvas) => canvas.nodes.has(name))) {
      const holder = this.tab === "kernels" ? this.#stepper.steps.findIndex((step) => step.subjects?.includes(name)) : -1;
      if (holder >= 0 && holder !== this.step) return this.#setStep(holder);
      const mayHide = canvases.some((canvas) => canvas.isPartial || canvas.all(".collapsed").length || this.panel.mode);
      if (mayHide && name !== this.around && (this.isLive || this.tab === "split")) await this.refresh(name);
    }
    for (const canvas of canvases) canvas.follow(name);
  }
  /** @param {string} name */
  toggle(name) {
    this.#toggled = this.#toggled.includes(name) ? this.#toggled.filter((other) => other !== name) : [...this.#toggled, name];
    this.refresh(this.around);
  }
  /** Ask Python to do something. @param {string} ask @param {...any} args */
  act(ask, ...args) {
    this.element.focus({ preventScroll: true });
    return this.isLive && this.attempt(() => this.client.ask(ask, ...args));
  }
  /** Do something that may be refused, and show why if it is. @param {() => Promise<any>} action */
  async attempt(action) {
    this.#showError(null);
    try {
      await action();
    } catch (error) {
      this.#showError(error);
      this.header.update(false);
    }
  }
  async refresh(around = "") {
    const turn = ++this.#turn;
    this.element.ariaBusy = "true";
    await null;
    if (turn !== this.#turn) return;
    const hasArrived = this.tab !== this.#seen.tab;
    const notice = this.overview.revision !== this.#seen.revision && this.overview.notice;
    this.around = around;
    this.#showFrame();
    await this.attempt(() => this.tab === "timing" ? this.timing.update() : this.#showStep(turn));
    if (turn !== this.#turn) return;
    if (notice) this.#showError({ message: notice });
    this.inspect();
    this.element.ariaBusy = "false";
    if (hasArrived) await this.#bringIntoSight(this.selection.at(-1));
  }
  /** Mark the selection, and fill the inspector. */
  inspect() {
    const { panel, selection } = this;
    const canvases = panel.inSight;
    for (const canvas of canvases) canvas.mark("selected", selection);
    this.search.mark();
    const node = selection.length === 1 && canvases.findLast((canvas) => canvas.nodes.has(selection[0]))?.nodes.get(selection[0]);
    const step = this.tab !== "timing" && this.#stepper.steps[this.step];
    fill(
      this.#inspector,
      panel.showsNodeCard && node && nodeCard(node, () => this.select([])),
      ...step ? panel.cards(step, selection) : []
    );
    this.#inspector.scrollTop = 0;
  }
  /** @param {string} name @param {any} value */
  #set(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }
  /** @param {number} step */
  #setStep(step) {
    this.#set("_steps", { ...this.model.get("_steps"), [this.tab]: step });
  }
  /** @param {number} turn */
  async #showStep(turn) {
    const { tab, panel } = this;
    const listing = await this.client.get("listing", tab);
    if (turn !== this.#turn) return;
    const steps = panel.steps(listing);
    const step = Math.min(this.model.get("_steps")[tab] ?? listing.start, steps.length - 1);
    this.#stepper.show(steps, step, (one) => panel.hides(one));
    const view = await panel.load(steps, step).catch((error) => {
      this.#stage.style.visibility = "hidden";
      throw error;
    });
    this.#stage.style.visibility = "";
    if (turn === this.#turn) panel.show(view, steps, step);
  }
  #showFrame() {
    const { revision, planned, first } = this.overview;
    if (revision !== this.#seen.revision) {
      const isEdit = planned === this.#seen.planned;
      this.client.reset(first, isEdit);
      this.header.update(isEdit);
      if (!isEdit) [this.around, this.#toggled] = ["", []];
    }
    this.#seen = { revision, planned, tab: this.tab };
    for (const one of this.#tabs.children) one.ariaSelected = one.value === this.tab;
    this.element.dataset.tab = this.tab;
    if (this.tab === "timing") this.#stage.style.visibility = "";
    if (this.panel.element.parentNode === this.#stage) return;
    fill(this.#stage, this.panel.element);
    fill(this.#tools, this.panel.tools);
    fill(this.#inspector);
  }
  /** A refused edit lights up its cycle, and offers the merge that would be legal. @param {any} error */
  #showError(error) {
    for (const canvas of this.split.canvases) canvas.mark("fault", error?.cycle ?? []);
    if (!error) return fill(this.#error);
    const offer = error.larger?.length > 0 && button("Merge those", () => this.act("edit", "merge", ...error.larger));
    const sentence = error.message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
    fill(
      this.#error,
      h("span", {}, sentence),
      offer,
      iconButton("\xD7", "Dismiss", () => this.#showError(null))
    );
  }
  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const isTyping = (
      /** @type {Element} */
      event.target.matches("select, input:not([type=checkbox])")
    );
    if (isTyping || event.altKey || (event.ctrlKey || event.metaKey) && event.key.toLowerCase() !== "z") return;
    const [canvas] = this.panel.inSight;
    const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
    const actions = {
      ...Object.fromEntries(
        Object.entries(this.tab === "timing" ? {} : steps).map(([key, by]) => [key, () => this.#stepper.move(by)])
      ),
      ...Object.fromEntries(this.overview.tabs.map((tab, index) => [index + 1, () => this.#set("tab", tab)])),
      Escape: () => this.header.help.open ? this.header.help.toggleAttribute("open") : this.select([]),
      f: () => canvas?.fit(),
      "+": () => canvas?.zoom(1.25),
      "-": () => canvas?.zoom(0.8),
      "/": () => this.search.input.focus(),
      "?": () => this.header.help.toggleAttribute("open"),
      z: () => this.act(event.shiftKey ? "redo" : "undo"),
      Z: () => this.act("redo"),
      ...this.panel.keys()
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    this.element.focus({ preventScroll: true });
    actions[event.key]();
  }
};

// widgets/widget.js
function render({ model, el }) {
  el.append(new App(model).element);
}
var widget_default = { render };
export {
  widget_default as default
};
