'use strict';
// Draws a run's timeline when the run is first opened. Text from a trace is only
// ever set as textContent.

/**
 * @typedef {{seq: number, at: number, client: number, lanes: number[], shape: string, text: string, fault?: string, proof?: boolean}} Point
 * @typedef {{lane: number, from: number, to: number, kind: string, label?: string}} Span
 * @typedef {{at: number, client: number, lane: number, text: string}} LogLine
 * @typedef {{end: number, total: number, lanes: {client: number, label: string}[], events: Point[], spans: Span[],
 *   marks: {at: number, text: string}[], step: number, density: number[], log: LogLine[], logTotal: number}} Data
 */

const WIDTH = 1100;
const LEFT = 190;
const RIGHT = WIDTH - 14;
const TOP = 46;
const ROW = 34;

/** @type {Record<string, [string, string]>} Each shape's outline, and its name in the legend. */
const SHAPES = {
  request: ['M0 -5L4.5 3H-4.5Z', 'request'],
  reply: ['M0 5L4.5 -3H-4.5Z', 'reply'],
  deliver: ['M-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0', 'delivery'],
  report: ['M-3 -3h6v6h-6Z', 'process or driver'],
  log: ['M0 -6V6', 'log line'],
  error: ['M-4 -4L4 4M-4 4L4 -4', 'error'],
  fault: ['M0 -7L7 0L0 7L-7 0Z', 'fault'],
  proof: ['M-10 0a10 10 0 1 0 20 0a10 10 0 1 0 -20 0', 'in a finding'],
};

/** @type {Record<string, [number, string]>} Each bar's height, and its name in the legend. */
const BARS = {
  lock: [12, 'true lock'],
  shown: [16, 'lock as shown'],
  call: [2, 'call'],
  open: [6, 'call still open'],
  kept: [3, 'delayed or held'],
  away: [20, 'outage or pause'],
};

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} [attributes]
 * @param {string} [text]
 */
function add(parent, tag, attributes = {}, text = '') {
  const child = document.createElementNS(tag === 'svg' ? 'http://www.w3.org/2000/svg' : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, String(value));
  child.textContent = text;
  return parent.appendChild(child);
}

/**
 * Returns a round step that cuts a length into about ten.
 * @param {number} length
 */
function tickStep(length) {
  const power = 10 ** Math.floor(Math.log10(length / 10));
  return power * ([1, 2, 5].find((n) => length / (power * n) <= 12) ?? 10);
}

/** @param {Point} point */
function nameOf(point) {
  return point.shape === 'log' ? 'log' : `#${point.seq}`;
}

class Timeline {
  /**
   * @param {Element} root
   * @param {Data} data
   */
  constructor(root, data) {
    this.data = data;
    /** @type {Point[]} The events and the log lines, in order. A log line has a negative seq. */
    this.points = [
      ...data.events,
      ...data.log.map(({ at, client, lane, text }, i) => ({ seq: -1 - i, at, client, lanes: [lane], shape: 'log', text })),
    ].sort((a, b) => a.at - b.at);
    this.from = 0;
    this.to = data.end;
    this.picked = 0;
    this.height = TOP + ROW * data.lanes.length + 4;
    /** @type {Map<number, [number, number][]>} The stretches of each row that captions fill. */
    this.taken = new Map();
    this.addTools(root);
    this.chart = add(root, 'svg', { class: 'chart', viewBox: `0 0 ${WIDTH} ${this.height}`, role: 'img', 'aria-label': 'Timeline' });
    this.addLegend(root);
    this.list = add(root, 'div', { class: 'events', tabindex: 0 });
    this.fillList();
    this.zoomOnDrag();
    root.addEventListener('click', (click) => {
      const seq = /** @type {Element} */ (click.target).closest('[data-seq]')?.getAttribute('data-seq');
      if (seq) this.pick(Number(seq));
    });
    this.draw();
    const proof = data.events.find((e) => e.proof);
    if (proof) this.scrollListTo(proof.seq);
  }

  /** @param {Element} root */
  addTools(root) {
    const { events, total, end, log, logTotal } = this.data;
    const tools = add(root, 'div', { class: 'tools' });
    add(tools, 'button', {}, 'Zoom in').addEventListener('click', () => this.zoom(1 / 3));
    add(tools, 'button', {}, 'Zoom out').addEventListener('click', () => this.zoom(3));
    add(tools, 'button', {}, 'Whole run').addEventListener('click', () => this.show(0, end));
    const count = events.length < total ? `${events.length} of ${total.toLocaleString('en')} events are drawn; the trace has them all.` : `${total} events.`;
    const lines = logTotal ? ` ${log.length} of ${logTotal.toLocaleString('en')} log lines.` : '';
    add(tools, 'span', { class: 'soft' }, `Drag across the chart to zoom. ${count}${lines}`);
  }

  /** @param {Element} root */
  addLegend(root) {
    const legend = add(root, 'div', { class: 'legend' });
    /** @type {(name: string, tag: string, attributes: Record<string, string | number>) => void} */
    const entry = (name, tag, attributes) => {
      const item = add(legend, 'span');
      add(add(item, 'svg', { viewBox: '-12 -11 24 22', width: 20, height: 16 }), tag, attributes);
      item.append(name);
    };
    for (const [shape, [d, name]] of Object.entries(SHAPES)) {
      if (shape !== 'log' || this.data.log.length > 0) entry(name, 'path', { class: shape, d });
    }
    for (const [kind, [height, name]] of Object.entries(BARS)) {
      if (this.data.spans.some((s) => s.kind === kind)) entry(name, 'rect', { class: kind, x: -11, y: -height / 2, width: 22, height });
    }
  }

  fillList() {
    const table = add(this.list, 'table');
    const several = this.data.lanes.some((lane) => lane.client > 0);
    for (const e of this.points) {
      const row = add(table, 'tr', { 'data-seq': e.seq, class: e.proof ? 'proof' : e.shape });
      for (const text of [nameOf(e), `${e.at.toFixed(3)}s`, ...(several ? [`client ${e.client}`] : [])]) {
        add(row, 'td', { class: 'tight soft' }, text);
      }
      add(row, 'td', {}, e.text);
    }
  }

  zoomOnDrag() {
    const position = (/** @type {Event} */ pointer) => {
      const box = this.chart.getBoundingClientRect();
      return Math.max(LEFT, ((/** @type {PointerEvent} */ (pointer).clientX - box.left) * WIDTH) / box.width);
    };
    this.chart.addEventListener('pointerdown', (down) => {
      const start = position(down);
      const brush = add(this.chart, 'rect', { class: 'brush', height: this.height });
      const drag = new AbortController();
      const range = (/** @type {Event} */ now) => [start, position(now)].sort((a, b) => a - b);
      addEventListener('pointermove', (move) => {
        const [low, high] = range(move);
        brush.setAttribute('x', String(low));
        brush.setAttribute('width', String(high - low));
      }, drag);
      addEventListener('pointerup', (up) => {
        const [low, high] = range(up);
        drag.abort();
        brush.remove();
        if (high - low > 8) this.show(this.time(low), this.time(high));
      }, drag);
    });
  }

  /** @param {number} time */
  x(time) {
    return LEFT + ((time - this.from) / (this.to - this.from)) * (RIGHT - LEFT);
  }

  /** @param {number} x */
  time(x) {
    return this.from + ((x - LEFT) / (RIGHT - LEFT)) * (this.to - this.from);
  }

  /** @param {number} lane */
  y(lane) {
    return TOP + ROW * lane + ROW / 2 + 5;
  }

  /** @param {number} time */
  visible(time) {
    return time >= this.from && time <= this.to;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    this.from = Math.max(0, from);
    this.to = Math.max(Math.min(this.data.end, to), this.from + 0.0001);
    this.draw();
  }

  /**
   * Zooms around the picked event if it is in view, or else the middle.
   * @param {number} factor
   */
  zoom(factor) {
    const at = this.points.find((e) => e.seq === this.picked)?.at ?? -1;
    const centre = this.visible(at) ? at : (this.from + this.to) / 2;
    const half = ((this.to - this.from) * factor) / 2;
    this.show(centre - half, centre + half);
  }

  /** @param {number} seq */
  pick(seq) {
    const event = this.points.find((e) => e.seq === seq);
    if (!event) return;
    this.picked = seq;
    this.list.querySelector('.picked')?.classList.remove('picked');
    this.scrollListTo(seq).classList.add('picked');
    if (this.visible(event.at)) this.draw();
    else this.show(0, this.data.end);
  }

  /** @param {number} seq */
  scrollListTo(seq) {
    const row = /** @type {HTMLElement} */ (this.list.querySelector(`[data-seq="${seq}"]`));
    const top = row.offsetTop - this.list.scrollTop;
    if (top < 0 || top > this.list.clientHeight - row.offsetHeight) this.list.scrollTop = row.offsetTop - 2 * row.offsetHeight;
    return row;
  }

  draw() {
    this.chart.replaceChildren();
    this.taken.clear();
    this.drawLanes();
    this.drawAxis();
    this.drawDensity();
    for (const span of this.data.spans) this.drawSpan(span);
    for (const mark of this.data.marks.filter((m) => this.visible(m.at))) {
      const x = this.x(mark.at);
      add(this.chart, 'line', { class: 'moment', x1: x, x2: x, y1: 20, y2: this.height });
      this.caption(x + 4, 30, mark.text, 'alarm');
    }
    this.drawEvents();
  }

  drawLanes() {
    this.data.lanes.forEach((lane, i) => {
      const first = lane.client !== this.data.lanes[i - 1]?.client;
      if (first) add(this.chart, 'rect', { class: 'band', y: TOP + ROW * i, width: WIDTH, height: ROW });
      const label = lane.label.length > 24 ? `${lane.label.slice(0, 9)}…${lane.label.slice(-14)}` : lane.label;
      const text = add(this.chart, 'text', { x: first ? 6 : 16, y: this.y(i) + 4, 'font-weight': first ? 600 : 400 }, label);
      add(text, 'title', {}, lane.label);
    });
  }

  drawAxis() {
    const step = tickStep(this.to - this.from);
    const digits = Math.max(0, -Math.floor(Math.log10(step)));
    for (let n = Math.ceil(this.from / step); n * step <= this.to; n++) {
      const x = this.x(n * step);
      add(this.chart, 'line', { class: 'grid', x1: x, x2: x, y1: 16, y2: this.height });
      add(this.chart, 'text', { class: 'faint', x, y: 11, 'text-anchor': 'middle' }, `${(n * step).toFixed(digits)}s`);
    }
  }

  drawDensity() {
    const { density, step } = this.data;
    const most = Math.max(...density);
    add(this.chart, 'text', { class: 'faint', x: 6, y: TOP - 5 }, 'all events');
    density.forEach((count, i) => {
      const [x, end] = [Math.max(LEFT, this.x(i * step)), Math.min(RIGHT, this.x((i + 1) * step))];
      const height = 1 + (13 * count) / most;
      if (count > 0 && end > x) add(this.chart, 'rect', { class: 'density', x, y: TOP - height, width: end - x, height });
    });
  }

  /** @param {Span} span */
  drawSpan(span) {
    if (span.to < this.from || span.from > this.to) return;
    const [x, end] = [Math.max(LEFT, this.x(span.from)), Math.min(RIGHT, this.x(span.to))];
    const [height, name] = BARS[span.kind];
    const bar = add(this.chart, 'rect', { class: span.kind, x, y: this.y(span.lane) - height / 2, width: Math.max(end - x, 1), height });
    add(bar, 'title', {}, `${name}: ${span.from.toFixed(1)}s to ${span.to.toFixed(1)}s`);
    const width = 6 * (span.label?.length ?? 0);
    if (span.label && end - x > width + 30) this.caption(end - width, this.y(span.lane) - 12, span.label, '');
  }

  drawEvents() {
    const weight = (/** @type {Point} */ e) => (e.proof ? 2 : 0) + (e.fault ? 1 : 0);
    const events = this.points.filter((e) => this.visible(e.at)).sort((a, b) => weight(a) - weight(b));
    const drawn = new Set();
    for (const e of events) {
      for (const lane of e.lanes) {
        const [x, y] = [this.x(e.at), this.y(lane)];
        const place = `${Math.round(x / 2)} ${lane} ${e.shape}`;
        if (drawn.has(place) && !e.proof && e.seq !== this.picked) continue;
        drawn.add(place);
        this.drawEvent(e, x, y);
      }
    }
  }

  /**
   * @param {Point} e
   * @param {number} x
   * @param {number} y
   */
  drawEvent(e, x, y) {
    const point = add(this.chart, 'g', { 'data-seq': e.seq, transform: `translate(${x} ${y})` });
    add(point, 'title', {}, `${nameOf(e)}  ${e.at.toFixed(3)}s  ${e.text}`);
    add(point, 'path', { class: e.shape, d: SHAPES[e.shape][0] });
    if (e.proof || e.seq === this.picked) add(point, 'path', { class: e.seq === this.picked ? 'picked' : 'proof', d: SHAPES.proof[0] });
    if (e.fault) this.caption(x + 10, y - 12, e.fault, '');
  }

  /**
   * Writes text unless it would cover other text.
   * @param {number} x
   * @param {number} y
   * @param {string} text
   * @param {string} style
   */
  caption(x, y, text, style) {
    const width = 6.6 * text.length;
    const left = Math.max(LEFT, Math.min(x, WIDTH - width));
    const taken = this.taken.get(y) ?? [];
    if (taken.some(([from, to]) => left < to + 6 && left + width + 6 > from)) return;
    this.taken.set(y, [...taken, [left, left + width]]);
    add(this.chart, 'text', { class: `caption ${style}`, x: left, y }, text);
  }
}

/** @type {Map<Element, Timeline>} */
const timelines = new Map();

/** @param {Element} run */
function timelineOf(run) {
  const [root, source] = [run.querySelector('.timeline'), run.querySelector('script')];
  if (root && source && !timelines.has(run)) timelines.set(run, new Timeline(root, JSON.parse(source.text)));
  return timelines.get(run);
}

/** Opens what the address names: #run-3, or #run-3-event-12. */
function follow() {
  const [, id, seq] = /^#(run-\d+)(?:-event-(\d+))?$/.exec(location.hash) ?? [];
  const run = id && document.getElementById(id);
  if (!run) return;
  run.setAttribute('open', '');
  const timeline = timelineOf(run);
  if (seq) timeline?.pick(Number(seq));
  (seq && timeline ? timeline.list : run).scrollIntoView({ block: seq ? 'nearest' : 'start' });
}

for (const run of document.querySelectorAll('details.run')) {
  run.addEventListener('toggle', () => timelineOf(run));
  if (run.hasAttribute('open')) timelineOf(run);
}
addEventListener('hashchange', follow);
follow();
