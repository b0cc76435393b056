// A chart of values over time. It stretches to any width, so its labels are ordinary text beside the drawing.
import { serverNow } from './api.js';
import { html, svg } from './dom.js';
import { number } from './format.js';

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

/**
 * A bar for each day, with the series on top of each other. The legend has their sums.
 * @param {string} title @param {Row[]} days @param {Series[]} series
 */
export function barChart(title, days, series) {
  const sum = (/** @type {Row} */ day, count = series.length) =>
    series.slice(0, count).reduce((all, { field }) => all + (day[field] || 0), 0);
  const top = ceiling(Math.max(2, ...days.map((day) => sum(day)))), step = width / days.length;
  const bars = days.flatMap((day, at) => series.map(({ field, label, tone }, index) => day[field] > 0 && svg('rect', {
    class: tone, x: (at + 0.1) * step, width: 0.8 * step, y: height * (1 - sum(day, index + 1) / top), height: height * day[field] / top,
  }, svg('title', {}, `${day.day}: ${label} ${number(day[field])}`))));
  return html('section', { class: 'card chart' }, html('h2', {}, title),
    html('div', { class: 'plot' }, html('div', { class: 'scale' }, [top, top / 2, 0].map((value) => html('span', {}, number(value)))),
      svg('svg', { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
        svg('path', { class: 'grid', d: [0, height / 2, height].map((y) => `M0 ${y}H${width}`).join('') }), bars),
      html('div', { class: 'axis' }, html('span', {}, days[0].day), html('span', {}, days[days.length - 1].day))),
    html('ul', { class: 'legend' }, series.map(({ field, label, tone }) => (
      html('li', { class: tone }, `${label} `, html('b', {}, number(days.reduce((all, day) => all + (day[field] || 0), 0))))))));
}
