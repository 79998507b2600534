// Generated from widgets/ by `make bundle`. Do not edit.

// widgets/dom.js
function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, ...children);
  return Object.assign(element, properties);
}
function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  fill(element, ...children);
  return element;
}
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}
function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== void 0));
}
function iconButton(icon, title, onclick) {
  return h("button.gk-icon", { title, ariaLabel: title, onclick }, icon);
}
function button(label, onclick, { primary = false } = {}) {
  return h(primary ? "button.gk-primary" : "button.gk-button", { onclick }, label);
}
function checkbox(label, onChange, { checked = false } = {}) {
  const input = h("input", { type: "checkbox", checked, onchange: () => onChange(input.checked) });
  return h("label.gk-switch", {}, input, label);
}
function labelled(label, control) {
  return h("label.gk-switch", {}, label, control);
}
function dropdown(title, choices, chosen, onChoose) {
  const values = choices.includes(chosen) ? choices : [chosen, ...choices];
  const options = values.map((value) => h("option", { value }, value));
  const select = h("select", { title, ariaLabel: title }, ...options);
  select.value = chosen;
  select.onchange = () => onChoose?.(select.value);
  return select;
}
function segmentedControl(labels, onChoose) {
  const control = h("div.gk-segments");
  for (const [value, label] of Object.entries(labels)) {
    const segment = h("button", { ariaPressed: control.children.length === 0 }, label);
    segment.onclick = () => {
      for (const other of control.children) other.ariaPressed = other === segment;
      onChoose(value);
    };
    control.append(segment);
  }
  return control;
}
function menu(label, ...items) {
  const popup = h("div.gk-sheet", { tabIndex: -1 }, ...items);
  const details = h("details.gk-menu", {}, h("summary.gk-button", { role: "button" }, label), popup);
  details.addEventListener("focusout", (event) => {
    if (document.hasFocus() && !details.contains(event.relatedTarget)) details.open = false;
  });
  popup.onclick = (event) => {
    if (event.target.matches("button")) details.open = false;
  };
  return details;
}
function scrollIntoView(container, child) {
  const outer = container.getBoundingClientRect();
  const inner = child.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    container.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}
function isPrimaryButtonDown(event) {
  return event.buttons === 1;
}

// widgets/cards.js
var SIGNS = { yes: "\u2713", no: "\u2717", note: "!", end: "\u2022" };
function sign(mark) {
  return h(`span.gk-sign.${mark}`, {}, SIGNS[mark]);
}
function factList(facts) {
  const cells = facts.flat().map((text) => h("span", {}, text));
  return h("div.gk-facts", {}, ...cells);
}
function sourceLine(source) {
  if (!source) return null;
  return h("div.gk-source", {}, h("span", {}, source.place), h("code", {}, source.text));
}
function nodeCard(node, onClose) {
  const heading = h("h3", {}, h("span", {}, node.title), iconButton("\xD7", "Clear the selection", onClose));
  return h("section.gk-card.gk-node-card", {}, heading, factList(node.facts), sourceLine(node.source));
}
function checkList(checks) {
  const elements = [];
  let previousGroup = null;
  for (const [group, condition, passed, values] of checks) {
    if (group !== previousGroup) elements.push(h("h4", {}, group));
    previousGroup = group;
    const description = h("div", {}, condition, h("small", {}, values));
    elements.push(h(`div.gk-check.${passed ? "passed" : "failed"}`, {}, sign(passed ? "yes" : "no"), description));
  }
  return elements;
}
function placeholder(children) {
  const element = h("div");
  children.then(
    (resolved) => fill(element, ...resolved),
    (error) => fill(element, h("p.gk-hint", {}, error.message))
  );
  return element;
}
function logCard(sentences) {
  const items = sentences.map((sentence) => h("li", {}, sentence));
  return h("section.gk-card", {}, h("ol.gk-log", {}, ...items));
}

// widgets/client.js
var Client = class {
  /** @type {Map<string, {resolve: (answer: any) => void, reject: (error: Error) => void}>} by request id */
  #pending = /* @__PURE__ */ new Map();
  /** @type {Map<string, Promise<any>>} by the question, as JSON */
  #cache = /* @__PURE__ */ new Map();
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
  }
  /** @param {{id: string, answer?: any, error?: string}} reply */
  receive(reply) {
    const request = this.#pending.get(reply.id);
    if (!request) return;
    this.#pending.delete(reply.id);
    if (reply.error) request.reject(Object.assign(new Error(reply.error), reply));
    else request.resolve(reply.answer);
  }
  /**
   * Send a request. If Python refuses, the promise is rejected with an Error that has the reply's fields.
   * @param {string} ask
   * @param {...any} args
   * @returns {Promise<any>}
   */
  ask(ask, ...args) {
    const id = String(Math.random());
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { resolve, reject });
      this.model.send({ id, ask, arguments: args });
    });
  }
  /**
   * Like `ask`, for a question that changes nothing. Its answer is cached, and an error is not.
   * @param {string} ask
   * @param {...any} args
   * @returns {Promise<any>}
   */
  get(ask, ...args) {
    const key = JSON.stringify([ask, ...args]);
    const answer = this.#cache.get(key) ?? this.ask(ask, ...args);
    this.#cache.set(key, answer);
    answer.catch(() => this.#cache.delete(key));
    return answer;
  }
  /**
   * Forget the answers that a new compilation has made stale.
   * @param {Overview["first"]} first the answers that came with the widget's state
   * @param {{isEdit: boolean}} change
   */
  reset(first, { isEdit }) {
    for (const key of this.#cache.keys()) {
      const isStillValid = isEdit && survivesEdit(JSON.parse(key));
      if (!isStillValid) this.#cache.delete(key);
    }
    if (first) {
      this.#cache.set(JSON.stringify(["listing", first.tab]), Promise.resolve(first.listing));
      this.#cache.set(JSON.stringify(["view", first.tab, first.step, {}]), Promise.resolve(first.view));
    }
  }
};
function survivesEdit([ask, tab, _step, options]) {
  if (tab !== "split") return false;
  return ask === "listing" || ask === "view" && !options.mode;
}

// widgets/errors.js
var FIRST_LETTER_OF_PLAIN_WORD = /^[a-z](?=[a-z]* )/;
var ErrorBanner = class {
  element = h("div.gk-error", { role: "alert" });
  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }
  /**
   * Show a message. A refused edit also lights up its cycle, and offers the merge that would be legal.
   * @param {Refusal} refusal
   */
  show({ message, cycle = [], larger = [] }) {
    this.#markCycle(cycle);
    const sentence = message.replace(FIRST_LETTER_OF_PLAIN_WORD, (letter) => letter.toUpperCase());
    const offer = larger.length > 0 && button("Merge those", () => this.app.act("edit", "merge", ...larger));
    const dismiss = iconButton("\xD7", "Dismiss", () => this.clear());
    fill(this.element, h("span", {}, sentence), offer, dismiss);
  }
  clear() {
    this.#markCycle([]);
    fill(this.element);
  }
  /** @param {string[]} names */
  #markCycle(names) {
    for (const canvas of this.app.split.canvases) canvas.mark("fault", names);
  }
};

// widgets/files.js
var MAX_UPLOAD_MEGABYTES = 7;
var DOWNLOAD_MILLISECONDS = 6e4;
function download(app, ask, ...args) {
  app.attempt(async () => {
    const { name, data } = await app.client.ask(ask, ...args);
    const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes]));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
  });
}
function upload(app, ask, ...args) {
  app.attempt(async () => {
    const file = await chooseFile();
    if (!file) return;
    if (file.size > MAX_UPLOAD_MEGABYTES * 1e6) {
      const advice = "Put it where Python can read it, and give its path.";
      throw new Error(`${file.name} is over ${MAX_UPLOAD_MEGABYTES} MB. ${advice}`);
    }
    await app.client.ask(ask, file.name, await readBase64(file), ...args);
  });
}
function chooseFile() {
  return new Promise((resolve) => {
    const input = h("input", { type: "file" });
    input.onchange = () => resolve(input.files[0]);
    input.oncancel = () => resolve(void 0);
    input.click();
  });
}
function readBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const [_header, base64 = ""] = String(reader.result).split(",");
      resolve(base64);
    };
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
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
  const legend = h("div", {}, h("h4", {}, "Legend"), factList(SHAPES));
  const keys = h("div", {}, h("h4", {}, "Mouse and keys"), factList(KEYS));
  return h("div.gk-help", {}, legend, keys);
}

// widgets/header.js
var PICTURE_FORMATS = ["svg", "png", "pdf", "dot"];
var Header = class {
  help = menu("?", helpSheet());
  #choices = h("span.gk-choices");
  #summary = h("span.gk-summary");
  #failure = h("div.gk-failure", { role: "alert" });
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.help.firstChild.ariaLabel = "Legend and keys";
    const fileMenus = app.isLive ? [this.#openMenu(), this.#exportMenu()] : [];
    const controls = h("div.gk-header", {}, this.#choices, this.#summary, app.search.element, ...fileMenus, this.help);
    this.element = h("header", {}, controls, this.#failure);
  }
  /** Show the plan's cost, and the planner's failure if there was one. */
  updateSummary() {
    const { summary, failure } = this.app.overview;
    this.#summary.textContent = summary;
    this.#summary.title = summary;
    this.#failure.textContent = failure ? `\u26A0 ${failure}` : "";
  }
  /** Show the present graph and planner. */
  updateMenus() {
    const { app } = this;
    const { name, graphs, planner } = app.overview;
    if (!app.isLive) {
      fill(this.#choices, h("b", {}, `${name} \xB7 ${planner}`));
      return;
    }
    const planners = [...app.overview.planners, ...app.overview.own_planners];
    const graphMenu = dropdown("Graph", graphs, name, (choice) => {
      if (graphs.includes(choice)) app.act("graph", choice);
    });
    const plannerMenu = dropdown("Planner", planners, planner, (choice) => {
      if (planners.includes(choice)) app.act("planner", choice);
    });
    fill(this.#choices, graphMenu, plannerMenu);
  }
  #openMenu() {
    const { app } = this;
    const pathInput = textInput("Path", "A file or a dump folder, where Python runs");
    const sizesInput = textInput("Sizes", "For ONNX, sizes such as batch=8");
    const openButton = button("Open this path", () => {
      const path = pathInput.value.trim();
      if (path) app.act("open", path, sizesInput.value);
    });
    pathInput.onkeydown = (event) => {
      if (event.key === "Enter") openButton.click();
    };
    const uploadButton = button("Choose a file on this computer\u2026", () => upload(app, "upload", sizesInput.value));
    return menu("Open", pathInput, sizesInput, openButton, uploadButton);
  }
  #exportMenu() {
    const { app } = this;
    function save(format) {
      download(app, "export", format, { ...app.viewOptions(), beside: app.split.beside });
    }
    const pictures = PICTURE_FORMATS.map(
      (format) => button(`The picture as ${format.toUpperCase()}`, () => save(format))
    );
    const page = button("Everything, as one HTML page", () => save("html"));
    return menu("Export", ...pictures, page);
  }
};
function textInput(ariaLabel, placeholder2) {
  return h("input", { type: "text", ariaLabel, placeholder: placeholder2 });
}

// widgets/minimap.js
var MAX_SIDE = 130;
var MIN_SIDE = 36;
var TOLERANCE = 1;
var Minimap = class {
  element = svg("svg", { class: "gk-minimap" });
  #viewport = svg("rect", { class: "frame" });
  #pictureSize = { width: 1, height: 1 };
  /** @param {(x: number, y: number) => void} centreOn is given the point of the picture that the user presses */
  constructor(centreOn) {
    const onPointer = (event) => {
      if (!isPrimaryButtonDown(event)) return;
      const screenToPicture = (
        /** @type {SVGSVGElement} */
        this.element.getScreenCTM()?.inverse()
      );
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(screenToPicture);
      centreOn(x, y);
    };
    this.element.onpointerdown = onPointer;
    this.element.onpointermove = onPointer;
  }
  /** @param {Picture} picture */
  show({ width, height, nodes }) {
    this.#pictureSize = { width, height };
    const scale = MAX_SIDE / Math.max(width, height);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.element.style.width = `${Math.max(width * scale, MIN_SIDE)}px`;
    this.element.style.height = `${Math.max(height * scale, MIN_SIDE)}px`;
    const outlines = nodes.map((node) => rectanglePath(node.rect));
    fill(this.element, svg("path", { d: outlines.join("") }), this.#viewport);
  }
  /** @param {{x: number, y: number, width: number, height: number}} viewport in the picture's coordinates */
  showViewport(viewport) {
    const { x, y, width, height } = viewport;
    const showsFullWidth = x <= TOLERANCE && x + width >= this.#pictureSize.width - TOLERANCE;
    const showsFullHeight = y <= TOLERANCE && y + height >= this.#pictureSize.height - TOLERANCE;
    this.element.style.display = showsFullWidth && showsFullHeight ? "none" : "";
    setAttributes(this.#viewport, viewport);
  }
};
function rectanglePath([x, y, width, height]) {
  return `M${x},${y}h${width}v${height}h${-width}z`;
}

// widgets/canvas.js
var MIN_SCALE = 0.02;
var MAX_SCALE = 4;
var MIN_OPENING_SCALE = 0.72;
var MAX_OPENING_SCALE = 1.15;
var ZOOM_STEP = 1.25;
var SETTLING_MILLISECONDS = 200;
var MARGIN = 10;
var LARGE_RESIZE = 300;
var MAX_CLICK_MOVEMENT = 4;
var WHEEL_PER_ZOOM = 300;
var Canvas = class _Canvas {
  /** @type {Picture | null} */
  picture = null;
  /** @type {Map<string, NodeInfo>} */
  nodes = /* @__PURE__ */ new Map();
  layer = svg("g");
  title = h("div.gk-canvas-title");
  #svg = svg("svg", { class: "gk-graph" }, this.layer);
  #notice = h("div.gk-notice");
  #minimap = new Minimap((x, y) => this.#centreOn(x, y));
  /** @type {Canvas[]} this one, and any that pans and zooms with it */
  #linked = [this];
  #transform = { x: 0, y: 0, scale: 1 };
  // from the picture's coordinates to the pane's
  #userHasMoved = false;
  #openedSize = { width: 0, height: 0 };
  #openedAt = 0;
  /** @param {App} app */
  constructor(app) {
    const tools = h(
      "div.gk-tools",
      {},
      iconButton("+", "Zoom in", () => this.zoomIn()),
      iconButton("\u2212", "Zoom out", () => this.zoomOut()),
      iconButton("Fit", "Fit the whole picture", () => this.fit())
    );
    const children = [this.#svg, this.title, this.#notice, this.#minimap.element, tools];
    this.element = h("div.gk-canvas", { tabIndex: 0 }, ...children);
    this.#listenToPointer(app);
    this.#svg.onwheel = (event) => this.#onWheel(event);
    new ResizeObserver(() => this.#onResize()).observe(this.element);
  }
  /**
   * Make two canvases that pan and zoom together.
   * @param {App} app
   */
  static linkedPair(app) {
    const pair = [new _Canvas(app), new _Canvas(app)];
    for (const canvas of pair) canvas.#linked = pair;
    return pair;
  }
  /** Whether the picture is only a neighbourhood of a larger graph. */
  get isPartial() {
    return this.picture !== null && this.nodes.size < this.picture.total;
  }
  get hidesNodes() {
    return this.isPartial || this.all(".collapsed").length > 0;
  }
  /**
   * Show a picture. If it looks the same as the last one, the pan and the zoom stay.
   * @param {Picture} picture
   */
  show(picture) {
    if (picture === this.picture) return;
    const looksTheSame = picture.body === this.picture?.body;
    this.picture = picture;
    this.nodes = new Map(picture.nodes.map((node) => [node.name, node]));
    this.layer.innerHTML = picture.body;
    this.#minimap.show(picture);
    this.title.textContent = picture.title;
    if (this.isPartial) {
      const count = `${picture.nodes.length} of ${picture.total.toLocaleString("en")} nodes`;
      fill(this.#notice, count, h("span.gk-live", {}, " \xB7 double-click to centre"));
    } else {
      fill(this.#notice);
    }
    if (!looksTheSame) {
      this.#openedAt = performance.now();
      this.#open({ whole: false });
    }
  }
  fit() {
    for (const canvas of this.#linked) canvas.#open({ whole: true });
  }
  zoomIn() {
    this.#zoom(ZOOM_STEP);
  }
  zoomOut() {
    this.#zoom(1 / ZOOM_STEP);
  }
  /**
   * Pan, if need be, so that a node is in view.
   * @param {string | undefined} name
   */
  panTo(name) {
    const node = this.nodes.get(name ?? "");
    if (!node) return;
    const { x, y, scale } = this.#transform;
    const [left, top, width, height] = node.rect.map((length) => length * scale);
    this.#setTransform(
      offsetThatReveals(x, left, width, this.element.clientWidth),
      offsetThatReveals(y, top, height, this.element.clientHeight),
      scale
    );
  }
  /**
   * Give a class to the named nodes, and take it from the others.
   * @param {string} cssClass
   * @param {string[]} names
   */
  mark(cssClass, names) {
    const wanted = new Set(names);
    for (const node of this.all(".node")) node.classList.toggle(cssClass, wanted.has(node.dataset.name ?? ""));
  }
  /**
   * @param {string} selector
   * @returns {NodeListOf<SVGElement>}
   */
  all(selector) {
    return this.layer.querySelectorAll(selector);
  }
  #onResize() {
    const widthChange = Math.abs(this.element.clientWidth - this.#openedSize.width);
    const heightChange = Math.abs(this.element.clientHeight - this.#openedSize.height);
    const isLargeChange = Math.max(widthChange, heightChange) > LARGE_RESIZE;
    const isSettling = performance.now() - this.#openedAt < SETTLING_MILLISECONDS;
    const mayBeDoubleClick = this.isPartial && !isLargeChange && !isSettling;
    if (this.#userHasMoved || mayBeDoubleClick) {
      const { x, y, scale } = this.#transform;
      this.#setTransform(x, y, scale);
    } else {
      this.#open({ whole: false });
    }
  }
  /**
   * Show the whole picture if that is readable or asked for, and else the part around its focus.
   * @param {{whole: boolean}} options
   */
  #open({ whole }) {
    const { picture } = this;
    const width = this.element.clientWidth;
    const height = this.element.clientHeight;
    this.#openedSize = { width, height };
    if (!picture || width === 0) return;
    const fittingScale = Math.min((width - 2 * MARGIN) / picture.width, (height - 2 * MARGIN) / picture.height);
    const scale = clamp(fittingScale, whole ? 0 : MIN_OPENING_SCALE, MAX_OPENING_SCALE);
    const focus = this.#focusPoint(picture);
    this.#userHasMoved = whole;
    this.#setTransform(
      openingOffset(width, picture.width * scale, focus.x * scale),
      openingOffset(height, picture.height * scale, focus.y * scale),
      scale
    );
  }
  /**
   * Return the centre of the node in focus, or else of the topmost node.
   * @param {Picture} picture
   */
  #focusPoint(picture) {
    const topOf = (node2) => node2.rect[1];
    const [topmost] = picture.nodes.toSorted((a, b) => topOf(a) - topOf(b));
    const node = this.nodes.get(picture.focus[0]) ?? topmost;
    if (!node) return { x: 0, y: 0 };
    const [left, top, width, height] = node.rect;
    return { x: left + width / 2, y: top + height / 2 };
  }
  /**
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   */
  #setTransform(x, y, scale) {
    this.#transform = { x, y, scale };
    this.layer.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    const width = this.element.clientWidth / scale;
    const height = this.element.clientHeight / scale;
    this.#minimap.showViewport({ x: -x / scale, y: -y / scale, width, height });
  }
  /**
   * @param {number} pictureX
   * @param {number} pictureY
   */
  #centreOn(pictureX, pictureY) {
    const { x, y, scale } = this.#transform;
    const paneX = x + pictureX * scale;
    const paneY = y + pictureY * scale;
    this.#pan(this.element.clientWidth / 2 - paneX, this.element.clientHeight / 2 - paneY);
  }
  /**
   * @param {number} dx
   * @param {number} dy
   */
  #pan(dx, dy) {
    for (const canvas of this.#linked) {
      const { x, y, scale } = canvas.#transform;
      canvas.#userHasMoved = true;
      canvas.#setTransform(x + dx, y + dy, scale);
    }
  }
  /**
   * Zoom about a point of the pane, which by default is its centre.
   * @param {number} factor
   */
  #zoom(factor, pivotX = this.element.clientWidth / 2, pivotY = this.element.clientHeight / 2) {
    for (const canvas of this.#linked) {
      const { x, y, scale } = canvas.#transform;
      const newScale = clamp(scale * factor, MIN_SCALE, MAX_SCALE);
      const ratio = newScale / scale;
      canvas.#userHasMoved = true;
      canvas.#setTransform(pivotX + (x - pivotX) * ratio, pivotY + (y - pivotY) * ratio, newScale);
    }
  }
  /** @param {App} app */
  #listenToPointer(app) {
    let distanceDragged = 0;
    this.#svg.onpointerdown = () => {
      distanceDragged = 0;
    };
    this.#svg.onpointermove = (event) => {
      if (!isPrimaryButtonDown(event)) return;
      distanceDragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      if (distanceDragged <= MAX_CLICK_MOVEMENT) return;
      this.#svg.setPointerCapture(event.pointerId);
      this.#pan(event.movementX, event.movementY);
    };
    this.#svg.onclick = (event) => {
      if (distanceDragged > MAX_CLICK_MOVEMENT) return;
      const toggled = closestData(event, "toggle");
      const extend = event.shiftKey || event.ctrlKey || event.metaKey;
      if (toggled) app.toggle(toggled);
      else app.selectClicked(closestData(event, "name"), { extend });
    };
    this.#svg.ondblclick = (event) => {
      const name = closestData(event, "name");
      if (name && this.isPartial && app.isLive) app.refresh(name);
    };
  }
  /**
   * Until the picture is clicked, the wheel scrolls the notebook.
   * @param {WheelEvent} event
   */
  #onWheel(event) {
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const { left, top } = this.#svg.getBoundingClientRect();
      this.#zoom(Math.exp(-event.deltaY / WHEEL_PER_ZOOM), event.clientX - left, event.clientY - top);
    } else if (document.activeElement === this.element) {
      event.preventDefault();
      this.#pan(-event.deltaX, -event.deltaY);
    }
  }
};
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
function openingOffset(paneLength, pictureLength, focus) {
  if (pictureLength <= paneLength) return (paneLength - pictureLength) / 2;
  return clamp(paneLength / 2 - focus, paneLength - pictureLength - MARGIN, MARGIN);
}
function offsetThatReveals(offset, nodeStart, nodeLength, paneLength) {
  const isInView = offset + nodeStart >= 0 && offset + nodeStart + nodeLength <= paneLength;
  return isInView ? offset : paneLength / 2 - (nodeStart + nodeLength / 2);
}
function closestData(event, key) {
  const element = (
    /** @type {Element} */
    event.target.closest(`[data-${key}]`)
  );
  return element?.getAttribute(`data-${key}`) ?? void 0;
}

// widgets/panel.js
var Panel = class {
  /** @type {Canvas[]} */
  canvases = [];
  element = h("div.gk-panel");
  tools = h("div.gk-toolbar");
  // beside the tabs
  mode = "";
  // empty for the tab's default view
  showsNodeCard = true;
  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }
  get visibleCanvases() {
    return this.canvases.filter((canvas) => canvas.picture && canvas.element.offsetParent);
  }
  /** @returns {ViewOptions} a new object, with the options that this panel's controls set */
  viewOptions() {
    return this.mode ? { mode: this.mode } : {};
  }
  /** @param {string} mode */
  setMode(mode) {
    this.mode = mode;
    this.element.dataset.mode = mode;
    this.app.refresh();
  }
  /**
   * Return the steps to list.
   * @param {Listing} listing
   */
  steps(listing) {
    return listing.steps;
  }
  /**
   * Whether a step is filtered out of the list.
   * @param {Step} _step
   */
  hides(_step) {
    return false;
  }
  /**
   * Fetch what `show` needs.
   * @param {Step[]} _steps
   * @param {number} step
   * @returns {Promise<View>}
   */
  load(_steps, step) {
    return this.app.view(step);
  }
  /**
   * @param {View} view
   * @param {Step[]} _steps
   * @param {number} _step
   */
  show(view, _steps, _step) {
    for (const [index, picture] of view.pictures.entries()) this.canvases[index].show(picture);
  }
  /**
   * Return the inspector's cards. It is also called whenever the selection changes.
   * @param {Step} _step
   * @param {string[]} _selection
   * @returns {Child[]}
   */
  cards(_step, _selection) {
    return [];
  }
  /** @returns {Record<string, () => void>} the actions of this panel's own keys */
  keys() {
    return {};
  }
};

// widgets/inlining.js
var OVERRIDES = ["by the rules", "force", "forbid"];
var InliningPanel = class extends Panel {
  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.subject"), "the call site"),
      h("span", {}, h("b.added", {}, "+"), "brought in by the step before")
    );
    const modes = segmentedControl({ "": "Call site", calls: "Call graph" }, (mode) => this.setMode(mode));
    fill(this.tools, modes);
    fill(this.element, this.canvases[0].element, legend);
  }
  /**
   * @param {Step[]} steps
   * @param {number} step
   */
  load(steps, step) {
    const view = this.app.view(step);
    if (step + 1 < steps.length) this.app.view(step + 1).catch(() => {
    });
    return view;
  }
  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    super.show(view, steps, step);
    const callSite = steps[step].subjects?.slice(0, 1) ?? [];
    this.canvases[0].mark("subject", this.mode === "calls" ? view.pictures[0].focus : callSite);
  }
  /** @param {Step} step */
  cards({ subjects = [], override, checks, heading }) {
    const cards = [];
    if (override && this.app.isLive) {
      const [callSite] = subjects;
      const choices = dropdown(
        "This call site",
        OVERRIDES,
        override,
        (choice) => this.app.act("override", callSite, choice)
      );
      cards.push(h("label.gk-card.gk-override", {}, "This call site", choices));
    }
    if (checks?.length) cards.push(h("section.gk-card", {}, h("h3", {}, heading), ...checkList(checks)));
    return cards;
  }
};

// widgets/kernels.js
var RESOURCES_DELAY_MILLISECONDS = 300;
var KernelsPanel = class extends Panel {
  showsNodeCard = false;
  // the source needs the room
  #code = h("div.gk-code");
  #origin = h("div.gk-legend.gk-origin");
  /** @type {{element: HTMLElement, op: string}[]} the lines of source that come from an op */
  #opLines = [];
  #step = 0;
  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    if (app.isLive) this.tools.append(button("Save as a CuPy script", () => download(app, "script", this.#step)));
    fill(this.element, h("div.gk-panes.gk-kernel", {}, this.canvases[0].element, this.#code), this.#origin);
  }
  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    super.show(view, steps, step);
    this.#step = step;
    this.#opLines = [];
    const launches = view.launches;
    fill(this.#code, ...launches.map((launch) => this.#launchSection(launch)));
    this.#code.scrollTop = 0;
    const slots = this.#code.querySelectorAll(".gk-resources");
    if (this.app.isLive && slots.length > 0) {
      setTimeout(() => this.#showResources(step, slots), RESOURCES_DELAY_MILLISECONDS);
    }
  }
  /**
   * This tab has no cards. It marks the selected op's lines, and shows where the op was written.
   * @param {Step} _step
   * @param {string[]} selection
   */
  cards(_step, selection) {
    const { nodes } = this.canvases[0];
    const names = selection.map((name) => nodes.get(name)?.local_name ?? name);
    for (const { element, op } of this.#opLines) element.classList.toggle("selected", names.includes(op));
    const firstSelected = this.#opLines.find(({ op }) => names.includes(op));
    if (firstSelected) scrollIntoView(this.#code, firstSelected.element);
    const node = nodes.get(selection[0]);
    if (node) fill(this.#origin, h("b.gk-name", {}, node.title), sourceLine(node.source));
    else fill(this.#origin, "Click an op to mark its lines, or a line to find its op.");
    return [];
  }
  /**
   * @param {number} step
   * @param {HTMLElement[]} slots one for each generated launch
   */
  async #showResources(step, slots) {
    if (!slots[0].isConnected) return;
    const descriptions = await this.app.client.get("resources", step).catch(() => []);
    for (const [index, description] of descriptions.entries()) fill(slots[index], ` \xB7 ${description}`);
  }
  /** @param {Launch} launch */
  #launchSection({ heading, description, lines, helper_lines: helperCount }) {
    const rows = lines.map(([html, op]) => this.#sourceRow(html, op));
    const listing = h("div.gk-listing");
    if (helperCount > 0) {
      const summary = h("summary", {}, `${helperCount} lines of helpers`);
      listing.append(h("details", {}, summary, ...rows.slice(0, helperCount)));
    }
    listing.append(...rows.slice(helperCount));
    const resourcesSlot = lines.length > 0 && h("span.gk-resources");
    return h("section", {}, h("h4", {}, heading, resourcesSlot, h("small", {}, description)), listing);
  }
  /**
   * @param {string} html in which Pygments has escaped the source
   * @param {string} op empty if the line comes from no op
   */
  #sourceRow(html, op) {
    const element = h("div.gk-line", { innerHTML: html });
    if (op) {
      element.classList.add("traced");
      element.onclick = () => this.app.select([op]);
      this.#opLines.push({ element, op });
    }
    return element;
  }
};

// widgets/keys.js
var STEP_KEYS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
function handleKey(app, event) {
  const isTyping = (
    /** @type {Element} */
    event.target.matches("select, input:not([type=checkbox])")
  );
  const isUndoOrRedo = event.key.toLowerCase() === "z";
  const isBrowserShortcut = event.altKey || (event.ctrlKey || event.metaKey) && !isUndoOrRedo;
  if (isTyping || isBrowserShortcut) return;
  const actions = keyActions(app, event);
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  app.takeFocus();
  actions[event.key]();
}
function keyActions(app, event) {
  const [canvas] = app.panel.visibleCanvases;
  const { help } = app.header;
  const actions = {
    Escape() {
      if (help.open) help.open = false;
      else app.select([]);
    },
    f: () => canvas?.fit(),
    "+": () => canvas?.zoomIn(),
    "-": () => canvas?.zoomOut(),
    "/": () => app.search.input.focus(),
    "?": () => help.toggleAttribute("open"),
    z: () => app.act(event.shiftKey ? "redo" : "undo"),
    Z: () => app.act("redo"),
    ...app.panel.keys()
  };
  for (const [index, tab] of app.overview.tabs.entries()) {
    actions[index + 1] = () => app.setTab(tab);
  }
  if (app.tab !== "timing") {
    for (const [key, distance] of Object.entries(STEP_KEYS)) {
      actions[key] = () => app.stepper.move(distance);
    }
  }
  return actions;
}

// widgets/passes.js
var MARK_SIGNS = { added: "+", removed: "\u2212", changed: "~" };
var DIFF_CLASSES = { "+": "added", "-": "removed", "@": "gap" };
var FIRST_LINE_OF_A_CHANGE = ":is(.added, .removed):not(:is(.added, .removed) + *)";
var SOURCE_PROGRAM = -1;
var PassesPanel = class extends Panel {
  #hidesUnchanged = false;
  #showsLog = false;
  /** @type {string[]} */
  #changedNodes = [];
  /** @type {Step[]} */
  #steps = [];
  #against = h("select", { ariaLabel: "Compare with", onchange: () => this.app.refresh() });
  #diff = h("div.gk-code.gk-diff");
  #counts = h("span.gk-counts");
  #goOnSlot = h("span");
  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = Canvas.linkedPair(app);
    fill(
      this.tools,
      this.#goOnSlot,
      app.isLive && labelled("against", this.#against),
      button("Next change", () => this.#goToNextChange()),
      segmentedControl({ "": "Graph", text: "Text" }, (mode) => this.setMode(mode))
    );
    const hideUnchanged = checkbox("hide unchanged passes", (checked) => {
      this.#hidesUnchanged = checked;
      app.refresh(app.around);
      app.attempt(() => this.#surveyFiles());
    });
    const showLog = checkbox("list the decisions", (checked) => {
      this.#showsLog = checked;
      app.inspect();
    });
    const panes = h("div.gk-panes", {}, ...this.canvases.map((canvas) => canvas.element));
    fill(this.element, panes, this.#diff, h("div.gk-legend", {}, this.#counts, hideUnchanged, showLog));
  }
  viewOptions() {
    const options = super.viewOptions();
    if (this.#against.value !== "") options.against = Number(this.#against.value);
    return options;
  }
  /** @param {Listing} listing */
  steps({ steps }) {
    if (steps !== this.#steps) {
      this.#steps = steps;
      fill(
        this.#against,
        h("option", { value: "" }, "the pass before"),
        h("option", { value: SOURCE_PROGRAM }, "the start"),
        ...steps.map((step, index) => h("option", { value: index }, `after ${index + 1}. ${step.label}`))
      );
    }
    return steps;
  }
  /** @param {Step} step */
  hides(step) {
    return this.#hidesUnchanged && step.dim === true;
  }
  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    super.show(view, steps, step);
    const { app } = this;
    const { diff = [], changes = [], counts } = view;
    fill(this.#diff, ...diff.map(diffLine));
    fill(this.#counts, ...markCounts(counts));
    const isDrawn = (name) => this.canvases.some((canvas) => canvas.nodes.has(name));
    this.#changedNodes = app.isLive ? changes : changes.filter(isDrawn);
    const { file, mark } = steps[step];
    const isCompiledFile = mark === "end";
    const canGoOn = app.isLive && file !== void 0 && !isCompiledFile;
    fill(this.#goOnSlot, canGoOn && button("Go on from here", () => app.act("graph", file)));
  }
  /** @param {Step} step */
  cards({ log = [] }) {
    if (!this.#showsLog) return [];
    return [logCard(log.length > 0 ? log : ["This pass recorded no decision."])];
  }
  keys() {
    return { n: () => this.#goToNextChange() };
  }
  /** Read the files of a large dump folder one by one, for as long as unchanged passes are to be hidden. */
  async #surveyFiles() {
    const { app } = this;
    const steps = this.#steps;
    for (const [index, step] of steps.entries()) {
      if (!app.isLive || !this.#hidesUnchanged || steps !== this.#steps) return;
      const isSurveyed = step.dim !== void 0;
      if (isSurveyed) continue;
      Object.assign(step, await app.client.get("survey", index));
      if (app.panel === this) await app.refresh(app.around);
    }
  }
  #goToNextChange() {
    if (this.mode === "text") {
      const lines = [...this.#diff.querySelectorAll(FIRST_LINE_OF_A_CHANGE)];
      const next = itemAfter(lines, this.#diff.querySelector(".selected"));
      for (const line of lines) line.classList.toggle("selected", line === next);
      if (next) scrollIntoView(this.#diff, next);
    } else {
      const next = itemAfter(this.#changedNodes, this.app.selection[0]);
      if (next !== void 0) this.app.goTo(next);
    }
  }
};
function itemAfter(items, current) {
  return items[items.indexOf(current) + 1] ?? items[0];
}
function diffLine(line) {
  const element = h("div.gk-line", {}, line);
  const cssClass = DIFF_CLASSES[line[0]];
  if (cssClass) element.classList.add(cssClass);
  return element;
}
function markCounts(counts) {
  if (!counts) return [];
  return Object.entries(MARK_SIGNS).map(
    ([mark, sign2]) => h("span", {}, h(`b.${mark}`, {}, sign2), `${counts[mark] ?? 0} ${mark}`)
  );
}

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
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.input.oninput = () => this.mark();
    this.input.onkeydown = (event) => {
      if (event.key === "Enter") app.attempt(() => this.#goToNextMatch({ backwards: event.shiftKey }));
    };
  }
  /** Mark and count the matches that are drawn, and return their names. */
  mark() {
    const canvases = this.app.panel.visibleCanvases;
    const matches = this.#drawnMatches();
    for (const canvas of canvases) canvas.mark("found", matches);
    const mayBeMore = canvases.some((canvas) => canvas.isPartial);
    if (this.#terms.length === 0) this.#count.textContent = "";
    else this.#count.textContent = mayBeMore ? `${matches.length} here` : `${matches.length}`;
    return matches;
  }
  /** @returns {string[]} the query's words, in which a shape such as "[8, 16]" is one */
  get #terms() {
    const query = this.input.value.toLowerCase().replaceAll(", ", ",");
    return query.split(" ").filter((term) => term !== "");
  }
  /** @returns {string[]} */
  #drawnMatches() {
    const terms = this.#terms;
    if (terms.length === 0) return [];
    const names = /* @__PURE__ */ new Set();
    for (const canvas of this.app.panel.visibleCanvases) {
      for (const node of canvas.nodes.values()) {
        const text = node.words.toLowerCase();
        if (terms.every((term) => text.includes(term))) names.add(node.name);
      }
    }
    return [...names];
  }
  /** @param {{backwards: boolean}} options */
  async #goToNextMatch({ backwards }) {
    const { app } = this;
    let matches = this.mark();
    const canSearchWholeGraph = app.isLive && app.tab !== "timing" && app.panel.mode === "";
    if (canSearchWholeGraph && this.#terms.length > 0) {
      const step = app.tab === "split" ? 0 : app.step;
      matches = await app.client.get("search", app.tab, step, app.panel.viewOptions(), this.#terms);
    }
    if (matches.length === 0) return;
    const current = matches.indexOf(app.selection[0]);
    const last = matches.length - 1;
    const previous = current > 0 ? current - 1 : last;
    const next = current < last ? current + 1 : 0;
    const index = backwards ? previous : next;
    await app.goTo(matches[index]);
    this.#count.textContent = `${index + 1}/${matches.length}`;
  }
};

// widgets/areas.js
var AREA_COLOURS = 7;
var LABEL_HEIGHT = 18;
var LABEL_BASELINE = 13;
var LABEL_CHAR_WIDTH = 7;
var LABEL_PADDING = 4;
var LABEL_OFFSET = { x: 3, y: -11 };
function areaColour(index) {
  return `var(--gk-area-${index % AREA_COLOURS})`;
}
function areasByOp(areas) {
  const areaOf = /* @__PURE__ */ new Map();
  for (const area of areas) {
    for (const op of area.ops) areaOf.set(op, area);
  }
  return areaOf;
}
function replayAreas(ops, steps) {
  const areaOf = areasByOp(ops.map((op) => ({ ops: [op], copies: [] })));
  const find = (op) => (
    /** @type {Area} */
    areaOf.get(op)
  );
  function merge(target, source) {
    if (source === target) return;
    for (const op of source.ops) areaOf.set(op, target);
    target.ops.push(...source.ops);
    target.copies.push(...source.copies);
  }
  function detach(op) {
    const area = find(op);
    area.ops = area.ops.filter((other) => other !== op);
    areaOf.set(op, { ops: [op], copies: [] });
  }
  for (const [action, names] of steps.flatMap((step) => step.changes ?? [])) {
    const [first, ...rest] = names;
    if (action === "copy") {
      find(first).copies.push(...rest);
    } else if (action === "merge") {
      for (const op of rest) merge(find(first), find(op));
    } else if (action === "detach") {
      for (const op of names) detach(op);
    }
  }
  return areaOf;
}
function paintAreas(canvas, areaOf, styleOf) {
  paintRegions(canvas, areaOf, styleOf);
  markEdges(canvas, areaOf);
  labelAreas(canvas, areaOf, styleOf);
}
function paintRegions(canvas, areaOf, styleOf) {
  for (const region of canvas.all(".region")) {
    const { op, from = "", to = "" } = region.dataset;
    const area = areaOf.get(op ?? from);
    const isShown = area !== void 0 && (op !== void 0 || area === areaOf.get(to));
    region.classList.toggle("shown", isShown);
    if (isShown) region.style.setProperty("--area", styleOf(area).colour);
  }
}
function markEdges(canvas, areaOf) {
  for (const edge of canvas.all(".edge")) {
    const { from = "", to = "" } = edge.dataset;
    const source = areaOf.get(from);
    const target = areaOf.get(to);
    const crossesAreas = source !== void 0 && target !== void 0 && source !== target;
    const isRecomputed = crossesAreas && target.copies.includes(from);
    edge.classList.toggle("copied", isRecomputed);
    edge.classList.toggle("cut", crossesAreas && !isRecomputed);
    const label = (
      /** @type {SVGElement | null} */
      edge.querySelector(".weight")
    );
    if (label) {
      label.dataset.bytes ??= label.textContent ?? "";
      label.textContent = isRecomputed ? "recomputed" : label.dataset.bytes;
    }
  }
}
function labelAreas(canvas, areaOf, styleOf) {
  for (const oldLabel of canvas.all(".area-number")) oldLabel.remove();
  const componentOf = connectedComponents(canvas, areaOf);
  const labelled2 = /* @__PURE__ */ new Set();
  for (const node of canvas.nodes.values()) {
    const area = areaOf.get(node.name);
    const component = componentOf(node.name);
    if (!area || labelled2.has(component)) continue;
    labelled2.add(component);
    const style = styleOf(area);
    if (style.label) canvas.layer.append(areaLabel(node.rect, style));
  }
}
function connectedComponents(canvas, areaOf) {
  const parents = /* @__PURE__ */ new Map();
  function rootOf(op) {
    let root = op;
    while (parents.has(root)) root = parents.get(root);
    return root;
  }
  for (const edge of canvas.all(".edge")) {
    const { from = "", to = "" } = edge.dataset;
    const isWithinArea = areaOf.has(from) && areaOf.get(from) === areaOf.get(to);
    if (isWithinArea && rootOf(from) !== rootOf(to)) parents.set(rootOf(to), rootOf(from));
  }
  return rootOf;
}
function areaLabel([x, y], { colour, label }) {
  const width = Math.max(LABEL_HEIGHT, LABEL_CHAR_WIDTH * label.length + 2 * LABEL_PADDING);
  const transform = `translate(${x + LABEL_OFFSET.x},${y + LABEL_OFFSET.y})`;
  return svg(
    "g",
    { class: "area-number", transform, style: `--area:${colour}` },
    svg("rect", { x: -width, width, height: LABEL_HEIGHT, rx: LABEL_HEIGHT / 2 }),
    svg("text", { x: -width / 2, y: LABEL_BASELINE }, label)
  );
}

// widgets/editing.js
function opActions(app, op, area, { isReduction }) {
  const modes = dropdown("Mode", ["composite", "basic"], area.mode, (mode) => app.act("edit", "set_mode", op, mode));
  const stitches = dropdown(
    "Stitch",
    ["none", "common", "atomic"],
    area.stitch[op] ?? "none",
    (kind) => app.act("edit", "set_stitch", op, kind === "none" ? null : kind)
  );
  return h(
    "div.gk-actions",
    {},
    button("Cut here", () => app.act("edit", "cut", op)),
    button("Move out", () => app.act("edit", "move", op)),
    labelled("mode", modes),
    isReduction && labelled("stitch", stitches),
    h("p.gk-hint", {}, "Shift-click another op to ask why the two are apart, and to merge them.")
  );
}
function whyNotCard(app, first, second) {
  function explanation(answer) {
    const parts = [h("p", {}, answer.reason)];
    if (answer.outlook) {
      parts.push(h("p.gk-outlook", {}, answer.outlook));
      if (answer.editable && app.isLive) parts.push(pairActions(app, first, second, answer));
    }
    return [...parts, ...checkList(answer.checks)];
  }
  const body = placeholder(app.client.get("why_not", first, second).then(explanation));
  return h("section.gk-card.gk-why", {}, h("h3", {}, `Why not ${first} with ${second}?`), body);
}
function pairActions(app, first, second, { path, legal, larger }) {
  const secondIsProducer = path[0] === second;
  const producer = secondIsProducer ? second : first;
  const consumer = secondIsProducer ? first : second;
  const mergeAll = () => app.act("edit", "merge", ...larger);
  return h(
    "div.gk-actions",
    {},
    button("Merge", () => app.act("edit", "merge", first, second), { primary: legal }),
    larger.length > 0 && button(`Merge all ${larger.length} areas`, mergeAll, { primary: true }),
    button(`Move ${first} to ${second}`, () => app.act("edit", "move", first, second)),
    button(`Recompute ${producer} in ${consumer}`, () => app.act("edit", "recompute", producer, consumer))
  );
}
function decisionCard(app, { heading, checks, reversal, sentence }, index) {
  const card = h("section.gk-card", {}, h("h3", {}, heading));
  if (reversal && app.isLive) {
    const label = reversal === "force" ? "Force it, and replay the rest" : "Veto it, and replay the rest";
    const reverse = button(label, () => app.act("reverse", index, reversal));
    card.append(h("div.gk-actions", {}, reverse));
  }
  if (!checks) card.append(placeholder(app.client.get("checks", index).then(checkList)));
  else if (checks.length === 0) card.append(h("p.gk-hint", {}, sentence));
  else card.append(...checkList(checks));
  return card;
}

// widgets/split.js
var MAX_AREA_CARDS = 60;
var SplitPanel = class extends Panel {
  /** @type {PlanInfo | null} the one that is drawn */
  #plan = null;
  /** @type {Map<string, number>} the index of each op's area in the finished plan */
  #finalAreaIndex = /* @__PURE__ */ new Map();
  /** @type {{view: View, planned: number} | null} */
  #lastLoaded = null;
  #step = 0;
  #isLastStep = true;
  #showsRefusals = false;
  #besideMenu = h("select", { ariaLabel: "Beside it", onchange: () => this.app.refresh(this.app.around) });
  #flags = h("span.gk-choices");
  #undo = iconButton("\u21B6", "Undo", () => this.app.act("undo"));
  #redo = iconButton("\u21B7", "Redo", () => this.app.act("redo"));
  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = Canvas.linkedPair(app);
    if (app.isLive) {
      const save = button("Save the plan", () => download(app, "save_plan"));
      const load = button("Load a plan\u2026", () => upload(app, "load_plan"));
      this.tools.append(this.#flags, this.#undo, this.#redo, menu("Plan", save, load));
    }
    this.tools.append(
      labelled("beside it", this.#besideMenu),
      segmentedControl({ "": "Ops", areas: "Area graph" }, (mode) => this.setMode(mode))
    );
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.area"), "an area"),
      h("span", {}, h("em", {}, "4 MB"), "a cut edge goes through memory"),
      checkbox("show refusals", (checked) => {
        this.#showsRefusals = checked;
        app.refresh(app.around);
      })
    );
    const panes = h("div.gk-panes", {}, ...this.canvases.map((canvas) => canvas.element));
    fill(this.element, panes, legend);
  }
  /** @returns {string} the name of the plan that is shown beside this one, or an empty string */
  get beside() {
    return this.#besideMenu.value;
  }
  /** @param {Listing} listing */
  steps(listing) {
    return [...listing.steps, ...this.app.overview.plan.steps];
  }
  /** @param {Step} step */
  hides(step) {
    return step.mark === "no" && !this.#showsRefusals;
  }
  /**
   * @param {Step[]} steps
   * @param {number} step
   */
  async load(steps, step) {
    const { app } = this;
    if (this.mode === "areas") return app.view(0);
    const view = await this.#viewWithOp(steps[step].subjects?.[0]);
    this.#lastLoaded = { view, planned: app.overview.planned };
    const otherPlan = this.beside ? await app.client.get("beside", this.beside) : null;
    return { ...view, otherPlan };
  }
  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    const { plan } = this.app.overview;
    this.#plan = plan;
    this.#step = step;
    this.#isLastStep = step === steps.length - 1;
    this.#finalAreaIndex = /* @__PURE__ */ new Map();
    for (const [index, ops] of plan.areas.entries()) {
      for (const op of ops) this.#finalAreaIndex.set(op, index);
    }
    this.#updateTools();
    const [canvas, otherCanvas] = this.canvases;
    const [picture] = view.pictures;
    const { subjects = [] } = steps[step];
    otherCanvas.element.hidden = !view.otherPlan;
    canvas.show(picture);
    canvas.mark("subject", subjects);
    canvas.panTo(subjects[0]);
    canvas.title.textContent = view.otherPlan ? `This plan: ${plan.cost}` : "";
    if (this.mode === "areas") return;
    this.#paintStep(steps, step);
    if (view.otherPlan) this.#showOtherPlan(picture, view.otherPlan);
  }
  /**
   * @param {Step} step
   * @param {string[]} selection
   */
  cards(step, selection) {
    const { app } = this;
    if (this.#plan !== app.overview.plan) return [];
    const ops = selection.filter((name) => this.#finalAreaIndex.has(name));
    if (ops.length === 2) return [whyNotCard(app, ops[0], ops[1])];
    if (this.#isLastStep) return this.#areaCards(ops);
    if (step.subjects) return [decisionCard(app, step, this.#step)];
    return [h("section.gk-card.gk-hint", {}, step.sentence)];
  }
  keys() {
    const { app } = this;
    const [first, second] = app.selection;
    return {
      m() {
        if (second) app.act("edit", "merge", first, second);
      },
      c() {
        if (first) app.act("edit", "cut", first);
      }
    };
  }
  /**
   * Return a view that has `op`. One picture serves every step, unless it is partial and lacks the step's op.
   * @param {string | undefined} op
   */
  async #viewWithOp(op) {
    const { app } = this;
    const hasOp = (view) => !op || view.pictures[0].nodes.some((node) => node.name === op);
    const usualView = await app.view(0);
    const last = this.#lastLoaded;
    const canKeepLast = last?.planned === app.overview.planned && !app.isViewCustomised;
    if (canKeepLast && hasOp(last.view)) return last.view;
    if (hasOp(usualView) || app.around) return usualView;
    return app.view(0, op);
  }
  #updateTools() {
    const { app, beside } = this;
    const checkboxes = Object.entries(app.overview.flags).map(
      ([flag, checked]) => checkbox(flag, (value) => app.act("flag", flag, value), { checked })
    );
    fill(this.#flags, ...checkboxes);
    const plans = ["planned", ...app.overview.planners];
    const options = plans.map((name) => h("option", { value: name, selected: name === beside }, name));
    fill(this.#besideMenu, h("option", { value: "" }, "nothing"), ...options);
    this.#undo.disabled = !app.overview.can_undo;
    this.#redo.disabled = !app.overview.can_redo;
  }
  /**
   * Paint the areas as they stood after `step`, and the edge whose merge it refused, if it did.
   * @param {Step[]} steps
   * @param {number} step
   */
  #paintStep(steps, step) {
    const [canvas] = this.canvases;
    const areaOf = replayAreas([...this.#finalAreaIndex.keys()], steps.slice(0, step + 1));
    const isFinal = steps.slice(step + 1).every((later) => !later.changes?.length);
    paintAreas(canvas, areaOf, (area) => {
      const index = this.#finalAreaIndex.get(area.ops[0]) ?? 0;
      if (isFinal) return { colour: areaColour(index), label: `${index + 1}` };
      return { colour: area.ops.length > 1 ? areaColour(index) : "var(--gk-faint)", label: "" };
    });
    const { subjects = [], mark } = steps[step];
    const [producer, consumer] = subjects;
    for (const edge of canvas.all(".edge")) {
      const joinsSubjects = edge.dataset.from === producer && edge.dataset.to === consumer;
      edge.classList.toggle("refused", mark === "no" && joinsSubjects);
    }
  }
  /**
   * @param {Picture} picture
   * @param {OtherPlan} otherPlan
   */
  #showOtherPlan(picture, { areas, cost }) {
    const canvas = this.canvases[1];
    canvas.show(picture);
    canvas.title.textContent = `${this.beside}: ${cost}`;
    const indexOfArea = new Map(areas.map((area, index) => [area, index]));
    paintAreas(canvas, areasByOp(areas), (area) => {
      const index = indexOfArea.get(area) ?? 0;
      return { colour: areaColour(index), label: `${index + 1}` };
    });
  }
  /**
   * Return cards for the areas of the selected ops, or else for those that are drawn.
   * @param {string[]} selectedOps
   */
  #areaCards(selectedOps) {
    const names = selectedOps.length > 0 ? selectedOps : [...this.canvases[0].nodes.keys()];
    const allIndices = names.map((name) => this.#finalAreaIndex.get(name)).filter((index) => index !== void 0);
    const indices = [...new Set(allIndices)].sort((a, b) => a - b).slice(0, MAX_AREA_CARDS);
    const cards = (facts2) => indices.map((index) => this.#areaCard(index, facts2[index], selectedOps[0]));
    const { facts } = this.app.overview.plan;
    if (facts) return cards(facts);
    return [placeholder(this.app.client.get("facts", indices).then(cards))];
  }
  /**
   * @param {number} index
   * @param {AreaFacts} area
   * @param {string | undefined} selectedOp
   */
  #areaCard(index, area, selectedOp) {
    const number = h("b.gk-area-number", { style: `--area:${areaColour(index)}` }, String(index + 1));
    const heading = h("h3", {}, number, h("span", {}, area.title));
    const card = h("section.gk-card.gk-area", {}, heading, factList(area.facts));
    if (selectedOp !== void 0 && this.app.isLive) {
      const isReduction = this.canvases[0].nodes.get(selectedOp)?.role === "reduce";
      card.append(opActions(this.app, selectedOp, area, { isReduction }));
    }
    return card;
  }
};

// widgets/stepper.js
var ROW_HEIGHT = 27;
var OVERSCAN_ABOVE = 10;
var OVERSCAN_BELOW = 30;
var Stepper = class {
  /** @type {Step[]} */
  steps = [];
  current = 0;
  /** @type {number[]} the indices of the steps that are not hidden */
  #listed = [];
  /** @type {(number | string)[]} the same, with the heading of each group before its first step */
  #rows = [];
  #rowContainer = h("div.gk-rows");
  #slider = h("input", { type: "range", min: 0, ariaLabel: "Step" });
  #count = h("span.gk-count");
  #sentence = h("p.gk-sentence", { ariaLive: "polite" });
  list = h("nav.gk-steps", { onscroll: () => this.#renderRows() }, this.#rowContainer);
  /** @param {(step: number) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    this.#slider.oninput = () => onChoose(this.#listed[this.#slider.valueAsNumber]);
    this.bar = h(
      "footer.gk-bar",
      {},
      iconButton("\xAB", "First step", () => this.move(-Infinity)),
      iconButton("\u2039", "Previous step", () => this.move(-1)),
      iconButton("\u203A", "Next step", () => this.move(1)),
      iconButton("\xBB", "Last step", () => this.move(Infinity)),
      this.#slider,
      this.#count,
      this.#sentence
    );
    new ResizeObserver(() => this.#renderRows()).observe(this.list);
  }
  /**
   * Move through the listed steps, stopping at either end.
   * @param {number} distance
   */
  move(distance) {
    const wanted = this.#listed.indexOf(this.current) + distance;
    const position = Math.max(0, Math.min(wanted, this.#listed.length - 1));
    this.onChoose(this.#listed[position]);
  }
  /**
   * @param {Step[]} steps
   * @param {number} current which is listed even if it is hidden
   * @param {(step: Step) => boolean} isHidden
   */
  show(steps, current, isHidden) {
    this.steps = steps;
    this.current = current;
    this.#listed = [...steps.keys()].filter((index) => index === current || !isHidden(steps[index]));
    this.#rows = this.#rowsWithHeadings();
    this.#rowContainer.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#scrollToCurrent();
    this.#renderRows();
    const position = this.#listed.indexOf(current);
    this.#slider.max = this.#listed.length - 1;
    this.#slider.value = position;
    this.#count.textContent = `${position + 1}/${this.#listed.length}`;
    this.#sentence.textContent = steps[current].sentence;
    this.#sentence.title = steps[current].sentence;
  }
  #rowsWithHeadings() {
    const rows = [];
    let previousGroup = null;
    for (const index of this.#listed) {
      const { group } = this.steps[index];
      if (group && group !== previousGroup) rows.push(group);
      previousGroup = group;
      rows.push(index);
    }
    return rows;
  }
  #scrollToCurrent() {
    const top = this.#rows.indexOf(this.current) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.list;
    const isInView = top >= scrollTop && top + ROW_HEIGHT <= scrollTop + clientHeight;
    if (!isInView) this.list.scrollTop = top - clientHeight / 3;
  }
  #renderRows() {
    const { scrollTop, clientHeight } = this.list;
    const start = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN_ABOVE, 0);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + OVERSCAN_BELOW;
    const rows = this.#rows.slice(start, end);
    const elements = rows.map((row) => typeof row === "string" ? h("h4", {}, row) : this.#stepRow(row));
    this.#rowContainer.style.paddingTop = `${start * ROW_HEIGHT}px`;
    fill(this.#rowContainer, ...elements);
  }
  /** @param {number} index */
  #stepRow(index) {
    const { label, sentence, mark, aside, time, dim = false } = this.steps[index];
    const row = h("div.gk-step", { title: sentence, onclick: () => this.onChoose(index) });
    row.classList.toggle("dim", dim);
    row.classList.toggle("current", index === this.current);
    if (mark) row.append(sign(mark));
    row.append(h("span.gk-label", {}, label), h("span.gk-aside", {}, aside));
    if (time) row.append(h("span.gk-aside.gk-took", {}, time));
    return row;
  }
};

// widgets/units.js
var SIGNIFICANT_DIGITS = 3;
var ROUNDING_ALLOWANCE = 1.0005;
function duration(microseconds) {
  return withUnit(microseconds, ["\xB5s", "ms", "s"]);
}
function byteSize(bytes) {
  return withUnit(bytes, ["B", "kB", "MB", "GB"]);
}
function withUnit(value, units) {
  let scaled = value;
  let unit = 0;
  while (scaled * ROUNDING_ALLOWANCE >= 1e3 && unit < units.length - 1) {
    scaled /= 1e3;
    unit += 1;
  }
  return `${Number(scaled.toPrecision(SIGNIFICANT_DIGITS))} ${units[unit]}`;
}

// widgets/charts.js
var METHODS = {
  "wall clock": "",
  graph: ", each replayed as a CUDA graph",
  launches: ", with their launches queued ahead",
  "graph + host": ", each replayed as a CUDA graph. The times include Python's",
  "launches + host": ". The times include Python's, because the GPU had to wait for it"
};
var KERNEL_COLUMNS = ["kernel", "schedule", "bytes", "GB/s", "time", "count", "in all"];
var MEASURED_COLUMNS = 4;
var WHISKER_ROOM = 1.1;
function planChart(plans) {
  const longest = Math.max(...plans.map((plan) => plan.time_us + plan.spread_us / 2));
  const { device, cache, repeats, method } = plans[0];
  const caption = `Measured on ${device}, ${cache} cache: the median of ${repeats} whole runs${METHODS[method]}.`;
  const rows = plans.map((plan) => planRow(plan, longest));
  return h("section.gk-chart", {}, h("h2", {}, headline(plans)), h("p", {}, caption), ...rows);
}
function headline(plans) {
  const wrong = plans.findLast((row) => row.outcome === "wrong");
  if (wrong) return `The ${wrong.plan} plan gives a wrong result`;
  const [present, previous] = plans.toReversed();
  const subject = `The ${present.plan} plan`;
  if (!previous) return `${subject} takes ${duration(present.time_us)}`;
  if (present.against_previous === "within noise") return `${subject} is within noise of ${previous.plan}`;
  const factor = Math.max(present.time_us / previous.time_us, previous.time_us / present.time_us);
  return `${subject} is ${factor.toFixed(2)}\xD7 ${present.against_previous} than ${previous.plan}`;
}
function planRow(row, longest) {
  const launches = row.launches === 1 ? "1 launch" : `${row.launches} launches`;
  return h(
    `div.gk-plan.${row.role}`,
    {},
    h("div", {}, h("b", {}, row.plan), h("small", {}, `${launches} \xB7 ${byteSize(row.bytes)}`)),
    h("div", {}, timeBar(row.time_us, row.spread_us, longest), checkNote(row)),
    h("div", {}, h("b", {}, duration(row.time_us)), h("small", {}, `\xB1 ${duration(row.spread_us / 2)}`))
  );
}
function checkNote({ outcome, error, checked, problem }) {
  if (outcome === "wrong") return h("small.gk-problem", {}, `\u2717 ${problem}`);
  if (outcome === "undecided") return h("small", {}, problem);
  return h("small", {}, `\u2713 error ${error ? error.toExponential(0) : 0} in ${checked}`);
}
function timeBar(time, spread, longest) {
  const percent = (microseconds) => `${100 * microseconds / longest}%`;
  return h(
    "div.gk-track",
    {},
    h("div.gk-fill", { style: `width:${percent(time)}` }),
    h("div.gk-whisker", { style: `left:${percent(time - spread / 2)};width:${percent(spread)}` })
  );
}
function kernelTables(tables, select) {
  const longest = WHISKER_ROOM * Math.max(...tables.map(({ rows }) => rows[0]?.total_us ?? 0));
  return tables.map((table) => {
    const headings = KERNEL_COLUMNS.map((name) => h("th", {}, name));
    const rows = table.rows.map((row) => kernelRow(row, longest, select));
    return h(
      `table.gk-table.${table.role}`,
      {},
      h("caption", {}, kernelCaption(table)),
      h("thead", {}, h("tr", {}, ...headings)),
      h("tbody", {}, ...rows)
    );
  });
}
function kernelCaption({ plan, rows }) {
  if (rows.length === 0) return `The ${plan} plan has no kernels`;
  const { device, copy_gb_per_s: bandwidth } = rows[0];
  const caption = `Kernels of the ${plan} plan, each timed alone on ${device}`;
  return bandwidth ? `${caption}, which copies at ${bandwidth.toFixed(0)} GB/s` : caption;
}
function kernelRow(row, longest, select) {
  const cell = (content) => h("td", {}, content);
  const cells = [cell(row.name), cell(row.schedule), cell(byteSize(row.bytes))];
  if (row.problem) {
    cells.push(h("td.gk-problem", { colSpan: MEASURED_COLUMNS }, row.problem));
  } else {
    const bar = timeBar(row.total_us, row.spread_us * row.count, longest);
    const time = row.includes_host ? `${duration(row.time_us)} with Python's` : duration(row.time_us);
    cells.push(cell(row.gb_per_s?.toFixed(1) ?? ""), cell(time), cell(`\xD7 ${row.count}`), cell(bar));
  }
  return h("tr", { title: row.ops.join(", "), onclick: () => select(row.ops.slice(0, 1)) }, ...cells);
}

// widgets/roofline.js
var WIDTH = 345;
var HEIGHT = 212;
var PLOT = { left: 44, right: 330, top: 22, bottom: 176 };
var X_TICK_BASELINE = 190;
var X_TITLE_BASELINE = 206;
var Y_TICK_RIGHT = 39;
var LEGEND = { markerX: 56, textX: 65, top: 33, rowHeight: 14 };
var HALF_TEXT_HEIGHT = 4;
var AXIS_MARGIN = 0.1;
var MAX_PLAIN_EXPONENT = 3;
var NANOSECONDS_PER_MICROSECOND = 1e3;
var SQUARE = "M-3,-3h6v6h-6z";
var TRIANGLE = "M0,-5l4.5,8h-9z";
var CIRCLE = "M-4.5,0a4.5,4.5 0 1,0 9,0a4.5,4.5 0 1,0 -9,0";
var MARKERS = { baseline: SQUARE, planned: TRIANGLE, present: CIRCLE };
var LogAxis = class {
  /**
   * @param {number[]} exponents
   * @param {number} startPixel
   * @param {number} endPixel
   */
  constructor(exponents, startPixel, endPixel) {
    this.low = Math.floor(Math.min(...exponents) - AXIS_MARGIN);
    this.high = Math.ceil(Math.max(...exponents) + AXIS_MARGIN);
    this.startPixel = startPixel;
    this.pixelsPerDecade = (endPixel - startPixel) / (this.high - this.low);
  }
  /** @param {number} exponent */
  pixel(exponent) {
    return this.startPixel + (exponent - this.low) * this.pixelsPerDecade;
  }
  ticks() {
    const ticks = [];
    for (let exponent = this.low; exponent <= this.high; exponent += 1) {
      const scientific = `1e${exponent}`;
      const label = Math.abs(exponent) > MAX_PLAIN_EXPONENT ? scientific : String(Number(scientific));
      ticks.push({ pixel: this.pixel(exponent), label });
    }
    return ticks;
  }
};
function roofline(tables) {
  const points = kernelPoints(tables);
  if (points.length === 0 || !points[0].row.copy_gb_per_s) return null;
  const bandwidth = Math.log10(points[0].row.copy_gb_per_s);
  const peak = Math.log10(points[0].row.peak_gop_per_s);
  const ridge = peak - bandwidth;
  const x = new LogAxis([ridge, ...points.map((point) => point.intensity)], PLOT.left, PLOT.right);
  const roofStart = x.low + bandwidth;
  const y = new LogAxis([peak, roofStart, ...points.map((point) => point.rate)], PLOT.bottom, PLOT.top);
  const plot = svg("svg", { class: "gk-roofline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" });
  plot.setAttribute("aria-label", "Roofline");
  const roof = `M${PLOT.left},${y.pixel(roofStart)}L${x.pixel(ridge)},${y.pixel(peak)}H${PLOT.right}`;
  plot.append(...axisElements(x, y), svg("path", { class: "roof", d: roof }));
  for (const { row, role, intensity, rate } of points.toReversed()) {
    const point = marker(role, x.pixel(intensity), y.pixel(rate));
    point.append(svg("title", {}, row.name));
    plot.append(point);
  }
  for (const [index, { plan, role }] of tables.entries()) {
    const middle = LEGEND.top + LEGEND.rowHeight * index;
    const name = svg("text", { class: "start", x: LEGEND.textX, y: middle + HALF_TEXT_HEIGHT }, plan);
    plot.append(marker(role, LEGEND.markerX, middle), name);
  }
  return plot;
}
function kernelPoints(tables) {
  const points = [];
  for (const { role, rows } of tables) {
    for (const row of rows) {
      if (!row.time_us || !row.work || !row.bytes) continue;
      const intensity = Math.log10(row.work / row.bytes);
      const rate = Math.log10(row.work / row.time_us / NANOSECONDS_PER_MICROSECOND);
      points.push({ row, role, intensity, rate });
    }
  }
  return points;
}
function axisElements(x, y) {
  const elements = [];
  for (const { pixel, label } of x.ticks()) {
    elements.push(svg("path", { class: "grid", d: `M${pixel},${PLOT.top}V${PLOT.bottom}` }));
    elements.push(svg("text", { x: pixel, y: X_TICK_BASELINE }, label));
  }
  for (const { pixel, label } of y.ticks()) {
    elements.push(svg("path", { class: "grid", d: `M${PLOT.left},${pixel}H${PLOT.right}` }));
    elements.push(svg("text", { class: "end", x: Y_TICK_RIGHT, y: pixel + HALF_TEXT_HEIGHT }, label));
  }
  elements.push(svg("text", { x: (PLOT.left + PLOT.right) / 2, y: X_TITLE_BASELINE }, "operations per byte"));
  elements.push(svg("text", { class: "start", x: 4, y: PLOT.top / 2 }, "Roofline: billion operations per second"));
  return elements;
}
function marker(role, x, y) {
  return svg("path", { class: `point ${role}`, d: MARKERS[role], transform: `translate(${x},${y})` });
}

// widgets/support.js
function supportTable(rows) {
  const devices = rows[0]?.devices.map((cell) => cell.device) ?? [];
  const headings = ["class", ...devices].map((name) => h("th", {}, name));
  const body = rows.map((row) => {
    const nodeClass = h("td", {}, row.adapter, h("small", {}, row.nodes));
    return h("tr", {}, nodeClass, ...row.devices.map(supportCell));
  });
  return h("table.gk-support", {}, h("thead", {}, h("tr", {}, ...headings)), h("tbody", {}, ...body));
}
function supportCell(support) {
  const sign2 = support.warning ? h("span.gk-sign.no", {}, "\u2717 ") : h("span.gk-sign.yes", {}, "\u2713 ");
  return h("td", {}, sign2, describeAbilities(support), h("small", {}, support.reason));
}
function describeAbilities(support) {
  if (support.host_only) return "host only";
  const abilities = [];
  if (support.has_adapter) abilities.push("adapter");
  if (support.dynamic_shapes) abilities.push("dynamic shapes");
  if (support.sinkable) abilities.push("sinks");
  return abilities.length > 0 ? abilities.join(", ") : "no adapter";
}

// widgets/timing.js
var MODES = { "": "Chart", graph: "On the graph", support: "Support report" };
var TimingPanel = class extends Panel {
  #status = h("span.gk-status", { ariaLive: "polite" });
  #results = h("div.gk-results");
  #start;
  #cancel;
  #drawnKey = "";
  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const { devices } = app.overview;
    const device = dropdown("Device", devices, devices[0]);
    const cache = dropdown("Cache", ["cold", "warm"], "cold");
    this.#start = button("Check and time", () => app.act("time", device.value, cache.value), { primary: true });
    this.#cancel = button("Cancel", () => app.act("cancel"));
    const settings = [labelled("device", device), labelled("cache", cache)];
    const controls = h("div.gk-controls", {}, this.#start, ...settings, this.#status, this.#cancel);
    this.tools.append(segmentedControl(MODES, (mode) => this.setMode(mode)));
    fill(this.element, app.isLive && controls, this.#results, this.canvases[0].element);
  }
  async update() {
    const { app, mode } = this;
    const timings = app.model.get("_timings");
    const { progress, error, plans = [], kernels = [], painted = [] } = timings;
    const isRunning = Boolean(progress);
    this.#start.disabled = isRunning;
    this.#cancel.hidden = !isRunning;
    this.#status.textContent = progress || error || "";
    this.#status.classList.toggle("gk-problem", Boolean(error));
    this.#results.hidden = mode === "graph";
    this.canvases[0].element.hidden = mode !== "graph";
    const key = JSON.stringify([mode, app.overview.revision, app.around, plans[0], kernels.length, isRunning]);
    if (key === this.#drawnKey) return;
    this.#drawnKey = key;
    if (mode === "graph") {
      await this.#paintTimes(painted);
    } else if (mode === "support") {
      const report = await app.client.get("support");
      fill(this.#results, supportTable(report.rows));
    } else {
      this.#showCharts(timings);
    }
  }
  /** @param {Timings} timings */
  #showCharts({ progress, plans = [], untimed = [], kernels = [] }) {
    if (plans.length > 0 || kernels.length > 0) {
      const overall = h("div.gk-overall", {}, plans.length > 0 && planChart(plans), roofline(kernels));
      const notes = untimed.map((note) => h("p.gk-problem", {}, note));
      fill(this.#results, ...notes, overall, ...kernelTables(kernels, (ops) => this.app.select(ops)));
    } else if (progress) {
      fill(this.#results);
    } else if (this.app.isLive) {
      const hint = "Check this plan's results, and time it against the planner's and the unfused one.";
      fill(this.#results, h("p.gk-empty", {}, hint));
    } else {
      fill(this.#results, h("p.gk-empty", {}, "No times were measured."));
    }
  }
  /**
   * Label each area with its time, and colour it by how near that is to the longest.
   * @param {Row[]} kernels
   */
  async #paintTimes(kernels) {
    const [canvas] = this.canvases;
    const { around, client, overview } = this.app;
    const view = await client.get("view", "split", 0, around ? { around } : {});
    canvas.show(view.pictures[0]);
    const areaOf = areasByOp(overview.plan.areas.map((ops) => ({ ops, copies: [] })));
    const times = /* @__PURE__ */ new Map();
    let longest = 0;
    for (const kernel of kernels) {
      const lastPlannedOp = kernel.ops.findLast((op) => areaOf.has(op));
      const area = areaOf.get(lastPlannedOp);
      if (!area || !kernel.time_us) continue;
      const time = (times.get(area) ?? 0) + kernel.time_us;
      times.set(area, time);
      longest = Math.max(longest, time);
    }
    paintAreas(canvas, areaOf, (area) => {
      const time = times.get(area);
      if (time === void 0) return { colour: "var(--gk-faint)", label: "" };
      const colour = `color-mix(in srgb, var(--gk-removed) ${100 * time / longest}%, var(--gk-faint))`;
      return { colour, label: duration(time) };
    });
    canvas.title.textContent = times.size > 0 ? "Each area's kernel, timed alone" : "Not timed yet";
  }
};

// widgets/app.js
var TAB_LABELS = { passes: "Passes", inlining: "Inlining", split: "Split", kernels: "Kernels", timing: "Timing" };
var allTraitsSet = () => Promise.resolve();
var App = class {
  around = "";
  // the node that a partial picture is centred on
  stepper = new Stepper((step) => this.#setStep(step));
  /** @type {string[]} kernels and functions, collapsed or expanded by hand */
  #toggled = [];
  #tabs = h("div.gk-tabs", { role: "tablist" });
  #tools = h("div.gk-tab-tools");
  #stage = h("main.gk-stage");
  #inspector = h("aside.gk-inspector");
  #errors = new ErrorBanner(this);
  #shown = { revision: 0, planned: 0, tab: "" };
  #latestRefresh = 0;
  // an answer that arrives after a later refresh has begun is dropped
  /** @param {Model} model */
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
      const properties = { role: "tab", value: tab, onclick: () => this.setTab(tab) };
      this.#tabs.append(h("button.gk-tab", properties, TAB_LABELS[tab]));
    }
    const tabRow = h("div.gk-tab-row", {}, this.#tabs, this.#tools);
    const body = h("div.gk-body", {}, this.stepper.list, this.#stage, this.#inspector, this.#errors.element);
    this.element = h("div.gk-explorer", { tabIndex: 0 }, this.header.element, tabRow, body, this.stepper.bar);
    this.element.classList.toggle("gk-saved", !this.isLive);
    this.element.dataset.lmSuppressShortcuts = "true";
    this.element.onkeydown = (event) => handleKey(this, event);
    model.on("msg:custom", (reply) => this.client.receive(reply));
    model.on("change:tab", () => this.refresh());
    model.on("change:_steps", () => this.refresh());
    model.on("change:_overview", () => this.refresh(this.around));
    model.on("change:selection", () => this.#onSelectionChange());
    model.on("change:_timings", () => {
      if (this.tab === "timing") this.refresh(this.around);
    });
    this.refresh();
  }
  /** @returns {Overview} */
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
  /** Whether Python is there to answer. In an exported page it is not. */
  get isLive() {
    return this.overview.live;
  }
  get panel() {
    return this.panels[this.tab];
  }
  get step() {
    return this.stepper.current;
  }
  /** Whether the user has recentred the picture, or collapsed or expanded a part of it. */
  get isViewCustomised() {
    return this.around !== "" || this.#toggled.length > 0;
  }
  /** Return the present view's options. Defaults are left out, since answers are cached by their question. */
  viewOptions(around = this.around) {
    const options = this.panel.viewOptions();
    if (around) options.around = around;
    if (this.#toggled.length > 0) options.toggled = this.#toggled;
    return options;
  }
  /**
   * @param {number} step
   * @returns {Promise<View>}
   */
  view(step, around = this.around) {
    return this.client.get("view", this.tab, step, this.viewOptions(around));
  }
  /** @param {string} tab */
  setTab(tab) {
    this.#setTrait("tab", tab);
  }
  /** @param {string[]} names */
  select(names) {
    this.#setTrait("selection", names);
  }
  /**
   * Select what was clicked. With `extend`, the node that was selected last stays too.
   * @param {string | undefined} name undefined for a click on the background
   * @param {{extend: boolean}} options
   */
  selectClicked(name, { extend }) {
    const names = extend ? this.selection.filter((other) => other !== name).slice(-1) : [];
    if (name !== void 0) names.push(name);
    this.select(names);
  }
  /**
   * Select a node, and bring it into view.
   * @param {string} name
   */
  goTo(name) {
    this.select([name]);
    return this.#reveal(name);
  }
  /**
   * Collapse or expand a kernel or a function.
   * @param {string} name
   */
  toggle(name) {
    if (this.#toggled.includes(name)) this.#toggled = this.#toggled.filter((other) => other !== name);
    else this.#toggled = [...this.#toggled, name];
    this.refresh(this.around);
  }
  /** Take the keyboard focus from a control that may be about to be removed. */
  takeFocus() {
    this.element.focus({ preventScroll: true });
  }
  /**
   * Ask Python to do something, and show why if it refuses.
   * @param {string} action
   * @param {...any} args
   */
  act(action, ...args) {
    this.takeFocus();
    if (this.isLive) this.attempt(() => this.client.ask(action, ...args));
  }
  /**
   * Run `action`, and show the error if it fails.
   * @param {() => Promise<any>} action
   */
  async attempt(action) {
    this.#errors.clear();
    try {
      await action();
    } catch (error) {
      this.#errors.show(
        /** @type {Refusal} */
        error
      );
      this.header.updateMenus();
    }
  }
  /** Show what the traits now say, with a partial picture centred on the node `around`. */
  async refresh(around = "") {
    this.#latestRefresh += 1;
    const thisRefresh = this.#latestRefresh;
    const isStale = () => thisRefresh !== this.#latestRefresh;
    this.element.ariaBusy = "true";
    await allTraitsSet();
    if (isStale()) return;
    const isNewTab = this.tab !== this.#shown.tab;
    const notice = this.#hasNewRevision ? this.overview.notice : "";
    this.around = around;
    this.#showFrame();
    await this.attempt(() => this.tab === "timing" ? this.timing.update() : this.#showStep(isStale));
    if (isStale()) return;
    if (notice) this.#errors.show({ message: notice });
    this.inspect();
    this.element.ariaBusy = "false";
    if (isNewTab) await this.#reveal(this.selection.at(-1));
  }
  /** Mark the selection, and fill the inspector. */
  inspect() {
    const { panel, selection } = this;
    const canvases = panel.visibleCanvases;
    for (const canvas of canvases) canvas.mark("selected", selection);
    this.search.mark();
    const cards = [];
    if (panel.showsNodeCard && selection.length === 1) {
      const [name] = selection;
      const node = canvases.findLast((canvas) => canvas.nodes.has(name))?.nodes.get(name);
      if (node) cards.push(nodeCard(node, () => this.select([])));
    }
    const step = this.stepper.steps[this.step];
    if (step && this.tab !== "timing") cards.push(...panel.cards(step, selection));
    fill(this.#inspector, ...cards);
    this.#inspector.scrollTop = 0;
  }
  get #hasNewRevision() {
    return this.overview.revision !== this.#shown.revision;
  }
  async #onSelectionChange() {
    await allTraitsSet();
    if (this.#hasNewRevision) return;
    this.inspect();
    await this.#reveal(this.selection.at(-1));
  }
  /**
   * Bring a node into view: by panning, by going to its kernel, or by drawing its neighbourhood.
   * @param {string | undefined} name
   */
  async #reveal(name) {
    const canvases = this.panel.visibleCanvases;
    if (name === void 0 || canvases.length === 0) return;
    const isDrawn = canvases.some((canvas) => canvas.nodes.has(name));
    if (!isDrawn && this.tab === "kernels") {
      const kernelStep = this.stepper.steps.findIndex((step) => step.subjects?.includes(name));
      if (kernelStep >= 0 && kernelStep !== this.step) {
        this.#setStep(kernelStep);
        return;
      }
    }
    if (!isDrawn && name !== this.around) {
      const mayBeHidden = this.panel.mode !== "" || canvases.some((canvas) => canvas.hidesNodes);
      const hasNeighbourhoods = this.isLive || this.tab === "split";
      if (mayBeHidden && hasNeighbourhoods) await this.refresh(name);
    }
    for (const canvas of canvases) canvas.panTo(name);
  }
  /**
   * @param {string} name
   * @param {any} value
   */
  #setTrait(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }
  /** @param {number} step */
  #setStep(step) {
    this.#setTrait("_steps", { ...this.model.get("_steps"), [this.tab]: step });
  }
  /** @param {() => boolean} isStale */
  async #showStep(isStale) {
    const { tab, panel } = this;
    const listing = await this.client.get("listing", tab);
    if (isStale()) return;
    const steps = panel.steps(listing);
    const wantedStep = this.model.get("_steps")[tab] ?? listing.start;
    const step = Math.min(wantedStep, steps.length - 1);
    this.stepper.show(steps, step, (candidate) => panel.hides(candidate));
    const view = await panel.load(steps, step).catch((error) => {
      this.#stage.style.visibility = "hidden";
      throw error;
    });
    this.#stage.style.visibility = "";
    if (!isStale()) panel.show(view, steps, step);
  }
  /** Update the header and the tabs, and put the present tab's panel on the stage. */
  #showFrame() {
    const { revision, planned, first } = this.overview;
    if (this.#hasNewRevision) {
      const isEdit = planned === this.#shown.planned;
      this.client.reset(first, { isEdit });
      this.header.updateSummary();
      if (!isEdit) {
        this.header.updateMenus();
        this.around = "";
        this.#toggled = [];
      }
    }
    this.#shown = { revision, planned, tab: this.tab };
    for (const button2 of this.#tabs.children) button2.ariaSelected = button2.value === this.tab;
    this.element.dataset.tab = this.tab;
    if (this.tab === "timing") this.#stage.style.visibility = "";
    if (this.panel.element.parentNode !== this.#stage) {
      fill(this.#stage, this.panel.element);
      fill(this.#tools, this.panel.tools);
      fill(this.#inspector);
    }
  }
};

// widgets/page.js
var NOT_SAVED = { error: "This page does not hold that; the notebook can show it." };
var SavedModel = class {
  #events = new EventTarget();
  /**
   * @param {Record<string, any>} traits
   * @param {SavedReply[]} replies
   */
  constructor(traits, replies) {
    this.traits = traits;
    this.replies = replies;
    this.replyByQuestion = new Map(replies.map(([question, reply]) => [JSON.stringify(question), reply]));
  }
  /** @param {string} name */
  get(name) {
    return this.traits[name];
  }
  /**
   * @param {string} name
   * @param {any} value
   */
  set(name, value) {
    this.traits[name] = value;
    this.#events.dispatchEvent(new CustomEvent(`change:${name}`));
  }
  save_changes() {
  }
  /**
   * @param {string} eventName
   * @param {(detail: any) => void} listener
   */
  on(eventName, listener) {
    this.#events.addEventListener(eventName, (event) => listener(
      /** @type {CustomEvent} */
      event.detail
    ));
  }
  /** @param {{id: string, ask: string, arguments: any[]}} request */
  send({ id, ask, arguments: args }) {
    let reply = this.replyByQuestion.get(JSON.stringify([ask, ...args]));
    if (!reply && ask === "view") reply = this.#findNeighbourhood(args);
    this.#events.dispatchEvent(new CustomEvent("msg:custom", { detail: { id, ...reply ?? NOT_SAVED } }));
  }
  /**
   * Any saved picture of the step that has the node `around` serves as that node's neighbourhood.
   * @param {any[]} args of a request for a view
   */
  #findNeighbourhood([tab, step, { around }]) {
    for (const [question, reply] of this.replies) {
      const [savedAsk, savedTab, savedStep, savedOptions] = question;
      if (savedAsk !== "view" || savedTab !== tab || savedStep !== step || savedOptions.mode) continue;
      const view = reply.answer;
      if (view?.pictures[0].nodes.some((node) => node.name === around)) return reply;
    }
    return void 0;
  }
};
function textOf(id) {
  return document.getElementById(id)?.textContent ?? "";
}
function openSavedPage() {
  const traits = JSON.parse(textOf("state"));
  const answerLines = textOf("answers").trim().split("\n");
  const replies = answerLines.map((line) => JSON.parse(line));
  document.body.append(new App(new SavedModel(traits, replies)).element);
}

// widgets/widget.js
function render({ model, el }) {
  el.append(new App(model).element);
}
var widget_default = { render };
export {
  widget_default as default,
  openSavedPage
};
