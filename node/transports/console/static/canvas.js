// Boxes and arrows on a surface that pans and zooms. The node says where the boxes go.

import { post } from "./api.js";
import { h, svg } from "./dom.js";

const [LEAST_ZOOM, READABLE_ZOOM, MOST_ZOOM] = [0.05, 0.65, 2];
// With more arrows than this, only those of the box under the pointer are named.
const NAMED_ARROWS = 40;

// Each box has an `element`, and gets its size and the place of its middle.
async function place(boxes, arrows) {
  const ruler = h("div.surface.ruler", null, boxes.map((box) => box.element));
  document.body.append(ruler);
  for (const box of boxes) [box.width, box.height] = [box.element.offsetWidth, box.element.offsetHeight];
  ruler.remove();
  const gaps = arrows.length > NAMED_ARROWS ? { width: 18, height: 16 } : { width: 110, height: 56 };
  const [across, down] = ["width", "height"].map((size) => Math.max(...boxes.map((box) => box[size])) + gaps[size]);
  const numbers = new Map(boxes.map((box, n) => [box, n]));
  const ends = arrows.map(({ from, to }) => [numbers.get(from), numbers.get(to)]);
  const { places } = await post("/layout", { boxes: boxes.length, arrows: ends, cell: down / across });
  boxes.forEach((box, n) => {
    // Every other row is shifted, so that few arrows run straight through a third box.
    [box.x, box.y] = [(places[n][0] + Math.abs(places[n][1] % 2) / 2) * across, places[n][1] * down];
    Object.assign(box.element.style, { left: `${box.x - box.width / 2}px`, top: `${box.y - box.height / 2}px` });
  });
}

// Where the line from a box's middle to a point leaves the box.
function border(box, point) {
  const [x, y] = [point.x - box.x, point.y - box.y];
  const share = Math.min((box.width / 2 + 2) / Math.abs(x), (box.height / 2 + 2) / Math.abs(y), 1);
  return { x: box.x + x * share, y: box.y + y * share };
}

// The path of the `n`th arrow between two boxes, and its middle. Such arrows bend apart.
function course({ from, to }, n) {
  if (from === to) {
    const [x, top] = [from.x, from.y - from.height / 2];
    const y = top - 26 - n * 14;
    return [`M${x - 20} ${top} C${x - 40} ${y - 8} ${x + 40} ${y - 8} ${x + 20} ${top - 2}`, x, y];
  }
  const [a, b] = [from, to].sort((p, q) => p.x - q.x || p.y - q.y);
  const bend = ((n % 2 ? 1 : -1) * Math.ceil(n / 2) * 70) / Math.hypot(b.x - a.x, b.y - a.y);
  const pull = { x: (a.x + b.x) / 2 - (b.y - a.y) * bend, y: (a.y + b.y) / 2 + (b.x - a.x) * bend };
  const [start, end] = [border(from, pull), border(to, pull)];
  const middle = (axis) => (n ? (start[axis] + end[axis] + 2 * pull[axis]) / 4 : (start[axis] + end[axis]) / 2);
  return [`M${start.x} ${start.y} ${n ? `Q${pull.x} ${pull.y}` : "L"} ${end.x} ${end.y}`, middle("x"), middle("y")];
}

// The lines lie under the boxes, and their names above.
function drawArrows(boxes, arrows) {
  const tip = svg("marker", { id: "tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" }));
  const [lines, names] = [svg("svg", null, tip), svg("svg", { class: arrows.length > NAMED_ARROWS ? "crowded" : null })];
  const [pairs, parts] = [new Map(), new Map(boxes.map((box) => [box, []]))];
  for (const arrow of arrows) {
    const pair = [arrow.from, arrow.to].map(({ x, y }) => `${x} ${y}`).sort().join();
    const [d, x, y] = course(arrow, pairs.set(pair, (pairs.get(pair) ?? -1) + 1).get(pair));
    const drawn = [svg("path", { d, class: "arrow", "marker-end": "url(#tip)" }), svg("text", { x, y: y + 4, class: "label" }, arrow.label)];
    lines.append(drawn[0]);
    names.append(drawn[1]);
    for (const end of [arrow.from, arrow.to]) parts.get(end).push(...drawn);
  }
  for (const [box, own] of parts) {
    const light = (isOn) => () => own.length <= 2 * NAMED_ARROWS && own.forEach((each) => each.classList.toggle("lit", isOn));
    Object.assign(box.element, { onpointerenter: light(true), onfocus: light(true), onpointerleave: light(false), onblur: light(false) });
  }
  return [lines, names];
}

// Dragging, pinching, the wheel and the keys. `move` takes a shift, a factor, and the point that the factor keeps still.
function steer(canvas, move) {
  const pointers = new Map();
  const spread = () => {
    const [a, b = a] = pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, distance: Math.hypot(a.x - b.x, a.y - b.y) || 1 };
  };
  const inside = ({ x, y }) => ({ x: x - canvas.getBoundingClientRect().x, y: y - canvas.getBoundingClientRect().y });
  canvas.addEventListener("pointerdown", (event) => event.button === 0 && pointers.set(event.pointerId, { x: event.x, y: event.y }));
  canvas.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || (!canvas.hasPointerCapture(event.pointerId) && Math.hypot(event.x - last.x, event.y - last.y) < 4)) return;
    // Captured only once it moves, so that a press still reaches a box, and a drag does not.
    canvas.setPointerCapture(event.pointerId);
    const before = spread();
    pointers.set(event.pointerId, { x: event.x, y: event.y });
    const after = spread();
    move(after.x - before.x, after.y - before.y, after.distance / before.distance, inside(after));
  };
  canvas.onpointerup = canvas.onpointercancel = canvas.onpointerleave = (event) => pointers.delete(event.pointerId);
  const onwheel = (event) => (event.preventDefault(), move(0, 0, 2 ** (-event.deltaY / (event.ctrlKey ? 100 : 400)), inside(event)));
  canvas.addEventListener("wheel", onwheel, { passive: false });
  const keys = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80], "+": [0, 0, 1.4], "-": [0, 0, 1 / 1.4] };
  canvas.onkeydown = (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(...keys[event.key]);
  };
}

// It opens whole if that is readable, and otherwise around the `chosen` box.
export async function picture(name, boxes, arrows, chosen = boxes[0]) {
  await place(boxes, arrows);
  const [lines, names] = drawArrows(boxes, arrows);
  const surface = h("div.surface", null, lines, boxes.map((box) => box.element), names);
  let [x, y, zoom, resting] = [0, 0, 1];
  const move = (dx, dy, factor = 1, still = { x: canvas.clientWidth / 2, y: canvas.clientHeight / 2 }) => {
    factor = Math.min(Math.max(zoom * factor, LEAST_ZOOM), MOST_ZOOM) / zoom;
    [x, y, zoom] = [still.x + (x + dx - still.x) * factor, still.y + (y + dy - still.y) * factor, zoom * factor];
    surface.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
    // While it moves, the browser shifts one image. At rest it draws the text sharp again.
    surface.style.willChange = "transform";
    clearTimeout(resting);
    resting = setTimeout(() => (surface.style.willChange = ""), 200);
  };
  const centre = (point, scale) => {
    [x, y, zoom] = [canvas.clientWidth / 2 - point.x * scale, canvas.clientHeight / 2 - point.y * scale, scale];
    move(0, 0);
  };
  const span = (axis, size) => [Math.min(...boxes.map((box) => box[axis] - box[size] / 2)) - 40, Math.max(...boxes.map((box) => box[axis] + box[size] / 2)) + 40];
  const [[left, right], [top, bottom]] = [span("x", "width"), span("y", "height")];
  const fit = () => centre({ x: (left + right) / 2, y: (top + bottom) / 2 }, Math.min(1, canvas.clientWidth / (right - left), canvas.clientHeight / (bottom - top)));
  const tool = (label, sign, onclick) => h("button.repeats", { "aria-label": label, title: label, onclick }, sign);
  const tools = h("div.tools", null, tool("Zoom in", "+", () => move(0, 0, 1.4)), tool("Zoom out", "−", () => move(0, 0, 1 / 1.4)), tool("Show all", "Show all", fit));
  const canvas = h("div.canvas", { role: "group", "aria-label": name, tabindex: 0 }, surface, tools);
  steer(canvas, move);
  for (const box of boxes) {
    box.element.addEventListener("focus", () => {
      const [own, frame] = [box.element, canvas].map((each) => each.getBoundingClientRect());
      if (own.left < frame.left || own.right > frame.right || own.top < frame.top || own.bottom > frame.bottom) centre(box, zoom);
    });
  }
  const sized = new ResizeObserver(() => {
    sized.disconnect();
    fit();
    if (zoom < READABLE_ZOOM) centre(chosen, READABLE_ZOOM);
  });
  sized.observe(canvas);
  return canvas;
}
