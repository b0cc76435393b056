// A chart of values over time. It stretches to any width, so its labels are ordinary text beside the drawing.
import { serverNow } from './api.js';
import { html, svg } from './dom.js';

/** @typedef {import('./api.js').Row} Row */
/** @typedef {{field: string, label: string, tone: string}} Series */

const width = 600, height = 120;

/**
 * The next of 1, 2, 4 and 10 times a power of ten, so that its half is round too.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 4, 6].find((each) => each * power >= value) || 10) * power;
}

/** @param {number} time */
const clock = (time) => new Date(time).toLocaleTimeString('en-GB');

/**
 * @param {object} chart
 * @param {string} chart.title
 * @param {Row[]} chart.points
 * @param {Series[]} chart.series
 * @param {number} chart.span in milliseconds
 * @param {(value: number) => string} chart.show
 * @param {number} chart.least for the top of the scale
 */
export function chart({ title, points, series, span, show, least }) {
  const start = serverNow() - span;
  const top = ceiling(Math.max(least, ...points.flatMap((point) => series.map(({ field }) => point[field] || 0))));
  const x = (/** @type {Row} */ point) => (Math.max(Date.parse(point.time) - start, 0) / span * width).toFixed(1);

  /**
   * A value that is absent leaves a gap, and one that stands alone is a dot.
   * @param {Series} each
   */
  function line({ field, tone }) {
    const d = points.map((point, index) => {
      const joined = index > 0 && !point.follows_gap && points[index - 1][field] !== null;
      return point[field] === null ? '' : `${joined ? 'L' : 'M'}${x(point)} ${(height * (1 - point[field] / top)).toFixed(1)}h0`;
    }).join('');
    return svg('path', { d, class: `line ${tone}` });
  }

  const values = series.map(() => html('b')), when = html('span', { class: 'when' }), cursor = svg('path', { class: 'cursor' });
  /** @param {Row | undefined} pointed */
  function read(pointed) {
    const point = pointed || points[points.length - 1];
    series.forEach(({ field }, index) => { values[index].textContent = point && point[field] !== null ? show(point[field]) : '–'; });
    when.textContent = pointed ? clock(Date.parse(pointed.time)) : '';
    cursor.setAttribute('d', pointed ? `M${x(pointed)} 0V${height}` : '');
  }
  read(undefined);

  const drawing = svg('svg', {
    viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true',
    pointerleave: () => read(undefined),
    pointermove: (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      read(points.find((point) => Number(x(point)) >= (event.clientX - box.left) / box.width * width));
    },
  }, svg('path', { class: 'grid', d: [0, height / 2, height].map((y) => `M0 ${y}H${width}`).join('') }),
  [...series].reverse().map(line), cursor);
  return html('section', { class: 'card chart' }, html('h2', {}, title, when),
    html('div', { class: 'plot' }, html('div', { class: 'scale' }, [top, top / 2, 0].map((value) => html('span', {}, show(value)))),
      drawing, html('div', { class: 'axis' }, html('span', {}, clock(start).slice(0, 5)), html('span', {}, 'now'))),
    html('ul', { class: 'legend' }, series.map(({ label, tone }, index) => html('li', { class: tone }, `${label} `, values[index]))));
}
