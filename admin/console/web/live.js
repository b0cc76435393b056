// A part of a page that loads, keeps itself current, and says so when it is not.
import { call, serverNow } from './api.js';
import { button, fill, html } from './dom.js';
import { capital, moment } from './format.js';

const mostIntervals = 10;  // between two loads, however slow they are

let page = new AbortController();

export function leavePage() {
  page.abort();
  page = new AbortController();
}

export const refreshPage = () => window.dispatchEvent(new Event('changed'));

/**
 * Keeps the keyboard's place and the scrolling.
 * @param {HTMLElement} area
 * @param {import('./dom.js').Child[]} content
 */
function replace(area, content) {
  const focused = area.contains(document.activeElement) && /** @type {HTMLElement} */ (document.activeElement);
  const controls = () => [...area.querySelectorAll('a, button, input, [tabindex]')];
  const index = focused ? controls().indexOf(focused) : -1;
  const scrolled = [...area.querySelectorAll('.scroll')].map((each) => [each.scrollLeft, each.scrollTop]);
  const { scrollX, scrollY } = window;
  fill(area, content);
  window.scrollTo(scrollX, scrollY);
  area.querySelectorAll('.scroll').forEach((each, at) => scrolled[at] && each.scrollTo(scrolled[at][0], scrolled[at][1]));
  if (!focused) return;
  const key = focused.getAttribute('data-key');
  const next = key ? controls().find((each) => each.getAttribute('data-key') === key) : controls()[index];
  if (next) /** @type {HTMLElement} */ (next).focus({ preventScroll: true });
}

/**
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(data: T) => import('./dom.js').Child[]} draw
 * @param {number} seconds between loads, or zero for one load
 */
export function live(load, draw, seconds = 3) {
  const { signal } = page;
  const trouble = html('div');
  const area = html('div', { class: 'stack', 'aria-busy': 'true' }, html('p', { class: 'loading' }, 'Loading…'));
  let shown = '', shownAt = 0, timer = 0, round = 0, complaint = '', said = '';

  // Also runs on a timer, since a request that hangs has not failed yet.
  function showAge() {
    const isOld = shown !== '' && (complaint !== '' || (seconds > 0 && serverNow() - shownAt > (2 * seconds + 3) * 1000));
    area.classList.toggle('stale', isOld);
    if (said === `${isOld} ${complaint} ${isOld && shownAt}`) return;
    said = `${isOld} ${complaint} ${isOld && shownAt}`;
    fill(trouble, (isOld || complaint) && html('div', { class: `trouble ${complaint ? 'bad' : 'warn'}`, role: 'alert' },
      html('div', {}, complaint && html('pre', {}, capital(complaint)),
        isOld && html('p', {}, 'Shown as it was ', moment(new Date(shownAt).toISOString()), '.')),
      button('Try again', update)));
  }

  async function update() {
    clearTimeout(timer);
    const began = performance.now(), own = ++round;
    let again = seconds > 0;
    try {
      const data = await load(signal);
      if (own !== round) return;
      const selection = getSelection();
      const copying = selection && !selection.isCollapsed && area.contains(selection.anchorNode);
      if (JSON.stringify(data) !== shown && !copying) {
        replace(area, draw(data));
        shown = JSON.stringify(data);
      }
      if (JSON.stringify(data) === shown) shownAt = serverNow();
      complaint = '';
    } catch (failure) {
      if (signal.aborted || own !== round) return;
      if (!shown) fill(area);
      complaint = /** @type {Error} */ (failure).message;
      again = again && /** @type {{status: number}} */ (failure).status !== 400;
    }
    area.setAttribute('aria-busy', 'false');
    showAge();
    // An open page must cost the server little, however long its question takes.
    if (again) schedule(performance.now() + Math.min(10 * (performance.now() - began), mostIntervals * seconds * 1000));
  }

  /** @param {number} earliest for the next load */
  function schedule(earliest) {
    timer = setTimeout(() => tick(earliest), seconds * 1000);
  }

  /**
   * Between slow loads a cheap question is asked, so that a server that has gone shows at once.
   * @param {number} earliest
   */
  async function tick(earliest) {
    if (document.hidden) return document.addEventListener('visibilitychange', update, { once: true, signal });
    const own = round;
    const answers = () => call('GET', 'caller', {}, signal).then(() => true, () => false);
    const waits = performance.now() < earliest && !complaint && await answers();
    if (signal.aborted || own !== round) return undefined;
    return waits ? schedule(earliest) : update();
  }

  window.addEventListener('changed', update, { signal });
  const ageing = setInterval(showAge, 1000);
  signal.addEventListener('abort', () => [timer, ageing].forEach(clearTimeout));
  update();
  return html('div', {}, trouble, area);
}
