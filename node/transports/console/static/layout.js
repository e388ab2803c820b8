// Places boxes so that linked ones are near and none overlap. The same input gives the same picture.

const STEPS = 300;
const GOLDEN_ANGLE = 2.4;
const MARGIN = 28;

// Boxes have `width` and `height`, and get `x` and `y`. One that has them already starts from there.
export function layOut(boxes, arrows, distance) {
  boxes.forEach((box, n) => {
    if (box.x !== undefined) return;
    const near = arrows.flatMap(({ from, to }) => (from === box ? [to] : to === box ? [from] : [])).find((each) => each.x !== undefined);
    const reach = (distance + box.width) * (near ? 1 : Math.sqrt(n));
    box.x = (near?.x ?? 0) + reach * Math.cos(n * GOLDEN_ANGLE);
    box.y = (near?.y ?? 0) + reach * Math.sin(n * GOLDEN_ANGLE);
  });
  const pairs = boxes.flatMap((a, n) => boxes.slice(n + 1).map((b) => [a, b]));
  for (let step = 0; step < STEPS; step++) {
    const heat = 1 - step / STEPS;
    for (const [a, b] of pairs) push(a, b, (length) => heat * Math.min(20, (16 * distance ** 2) / length ** 2));
    for (const { from, to } of arrows) push(from, to, () => heat * 0.1 * (distance - gap(from, to)));
    for (const box of boxes) {
      // Screens are wider than they are high.
      box.x *= 1 - 0.008 * heat;
      box.y *= 1 - 0.03 * heat;
    }
    if (heat < 0.5) for (const [a, b] of pairs) separate(a, b);
  }
}

// The free stretch between two boxes, where an arrow and its label go.
function gap(a, b) {
  const [start, end] = [border(a, b), border(b, a)];
  return a === b ? 0 : Math.hypot(end.x - start.x, end.y - start.y) * Math.sign((end.x - start.x) * (b.x - a.x) + (end.y - start.y) * (b.y - a.y));
}

function push(a, b, force) {
  const length = Math.hypot(b.x - a.x, b.y - a.y) || 1;
  shift(a, b, ((b.x - a.x) / length) * force(length), ((b.y - a.y) / length) * force(length));
}

function separate(a, b) {
  const across = (a.width + b.width) / 2 + MARGIN - Math.abs(b.x - a.x);
  const down = (a.height + b.height) / 2 + MARGIN - Math.abs(b.y - a.y);
  if (across <= 0 || down <= 0) return;
  if (across < down) shift(a, b, (b.x < a.x ? -across : across) / 2, 0);
  else shift(a, b, 0, (b.y < a.y ? -down : down) / 2);
}

function shift(a, b, x, y) {
  a.x -= x;
  a.y -= y;
  b.x += x;
  b.y += y;
}

// Where the line from a box's middle to a point leaves the box.
export function border(box, point) {
  const [x, y] = [point.x - box.x, point.y - box.y];
  const share = Math.min((box.width / 2 + 3) / Math.abs(x), (box.height / 2 + 3) / Math.abs(y), 1);
  return { x: box.x + x * share, y: box.y + y * share };
}
