// Draws routing groups and their connectors: this server's group on the left, and each other as far right as it is hops away.
import { html, svg } from './dom.js';

/** @typedef {import('./api.js').Row} Row */
/** @typedef {{title: string, lines: [string, string][], kind: string, column: number, x: number, y: number}} Box */
/** @typedef {{from: string, to: string, name: string, cost: number, down: boolean, own: boolean}} Link */

const boxWidth = 200, columnGap = 150, rowGap = 26, lineHeight = 19, mostLines = 4;

const isUp = (/** @type {Row} */ member) => member.connected && !member.doubt;
const heightOf = (/** @type {Box} */ box) => 38 + box.lines.length * lineHeight;
const short = (/** @type {string} */ text, most = 24) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {Row} topology */
function gather({ groups, group: own }) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  /** @type {Link[]} */
  const links = [];
  /** @param {string} key @param {string} title @param {string} kind @param {[string, string][]} lines */
  const add = (key, title, kind, lines) => boxes.set(key, {
    title, kind, column: -1, x: 0, y: 0,
    lines: lines.length > mostLines ? [...lines.slice(0, mostLines - 1), [`and ${lines.length - mostLines + 1} more`, '']] : lines,
  });
  for (const { name, members } of groups) {
    const absentFirst = [...members].sort((one, other) => Number(isUp(one)) - Number(isUp(other)));
    add(name, name, name === own ? 'own' : 'group', absentFirst.map((each) => [each.name, isUp(each) ? 'good' : 'bad']));
  }
  for (const group of groups) {
    for (const { name, to, cost, state, problem, domains, hosts } of group.connectors) {
      const target = to || `${group.name}/${name}`;
      if (!to) add(target, domains.includes('*') ? 'Any domain' : domains.join(', '), 'outside', [[hosts[0] || 'by MX', '']]);
      if (!boxes.has(target)) add(target, target, 'group', [['not heard from', 'bad']]);
      links.push({ from: group.name, to: target, name, cost, down: state === 'down' || Boolean(problem), own: group.name === own });
    }
  }
  return { boxes, links };
}

/** @param {Map<string, Box>} boxes @param {Link[]} links */
function arrange(boxes, links) {
  /** @type {Box[][]} */
  const columns = [];
  /** @type {[string, number][]} */
  const waiting = [];
  for (const start of boxes.keys()) {
    for (waiting.push([start, 0]); waiting.length > 0;) {
      const [key, column] = /** @type {[string, number]} */ (waiting.shift()), box = /** @type {Box} */ (boxes.get(key));
      if (box.column >= 0) continue;
      box.column = column;
      columns[column] = [...columns[column] || [], box];
      for (const link of links) if (link.from === key) waiting.push([link.to, column + 1]);
    }
  }
  const heights = columns.map((column) => column.reduce((sum, box) => sum + heightOf(box) + rowGap, 0));
  const height = Math.max(...heights);
  columns.forEach((column, index) => column.reduce((y, box) => {
    Object.assign(box, { x: 2 + index * (boxWidth + columnGap), y });
    return y + heightOf(box) + rowGap;
  }, (height - heights[index] + rowGap) / 2));
  return { width: columns.length * (boxWidth + columnGap) - columnGap / 2, height };
}

/** @param {Link[]} both directions of one connector @param {Box} one @param {Box} other @param {number} shift @param {boolean} used */
function drawLink(both, one, other, shift, used) {
  const [left, right] = one.column <= other.column ? [one, other] : [other, one], beside = left.column === right.column;
  const [x1, y1] = [left.x + boxWidth, left.y + heightOf(left) / 2 + shift];
  const [x2, y2] = [beside ? x1 : right.x, right.y + heightOf(right) / 2 + shift];
  const bend = beside ? x1 + columnGap / 2.5 : (x1 + x2) / 2, down = both.some((link) => link.down);
  return svg('g', { class: `link ${down ? 'bad' : used ? 'used' : ''}` },
    svg('title', {}, both.map((link) => `${link.name} from ${link.from}: ${link.down ? 'down' : 'up'}, cost ${link.cost}`).join('\n')),
    svg('path', { d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}` }),
    svg('text', { x: bend, y: (y1 + y2) / 2 - 6 }, `${short(both[0].name, 14)} · ${down ? 'down' : both[0].cost}`));
}

/** @param {Box} box */
function drawBox(box) {
  return svg('g', { class: `box ${box.kind}`, transform: `translate(${box.x} ${box.y})` }, svg('title', {}, box.title),
    svg('rect', { width: boxWidth, height: heightOf(box), rx: 9 }),
    svg('text', { x: 14, y: 23, class: 'title' }, short(box.title, 22)),
    box.lines.flatMap(([text, tone], index) => [
      tone && svg('circle', { cx: 18, cy: 39 + index * lineHeight, r: 4, class: tone }),
      svg('text', { x: tone ? 28 : 14, y: 43 + index * lineHeight }, short(text))]));
}

/** @param {Row} topology @param {(link: Link) => boolean} isUsed by the route that is shown */
export function graph(topology, isUsed) {
  const { boxes, links } = gather(topology), { width, height } = arrange(boxes, links);
  /** @type {Map<string, Map<string, Link[]>>} */
  const byEnds = new Map();
  for (const link of links) {
    const ends = [link.from, link.to].sort().join(' '), byName = byEnds.get(ends) || new Map();
    byEnds.set(ends, byName.set(link.name, [...byName.get(link.name) || [], link]));
  }
  const boxOf = (/** @type {string} */ key) => /** @type {Box} */ (boxes.get(key));
  const lines = [...byEnds.values()].flatMap((byName) => [...byName.values()].map((both, index) => (
    drawLink(both, boxOf(both[0].from), boxOf(both[0].to), (index - (byName.size - 1) / 2) * 22, both.some(isUsed)))));
  return html('div', { class: 'scroll graph', tabindex: 0 },
    svg('svg', { width, height, role: 'img', 'aria-label': 'Groups and connectors, as in the table below' },
      lines, [...boxes.values()].map(drawBox)));
}
