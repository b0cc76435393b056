// Commands on messages and queues, each with a count before and, where there is one, a way back.
import { allOf, call, serverNow } from './api.js';
import { confirm, orUnknown } from './dialogs.js';
import { details, html } from './dom.js';
import { capital, pluralize } from './format.js';
import { here } from './place.js';

/** @typedef {import('./api.js').Row} Row */
/** @typedef {{ids?: string[], queue?: string, filter?: string, parts?: string[], recipient?: string[]}} Selection */

/** @type {Record<string, {done: string, effect: string}>} */
const verbs = {
  retry: { done: 'Retrying', effect: 'The wait ends, and delivery is tried now. What is suspended stays so.' },
  suspend: { done: 'Suspended', effect: 'The mail is held, and does not expire, until it is resumed.' },
  resume: { done: 'Resumed', effect: 'The mail goes on its way. What has left cannot be called back.' },
  resubmit: { done: 'Resubmitted', effect: 'The mail is routed again, by the present configuration.' },
  redirect: { done: 'Redirected', effect: 'The mail leaves through that connector, whatever its domains.' },
  remove: { done: 'Removed', effect: 'The mail is taken out. For as long as removed mail is kept, it can be brought back.' },
  restore: { done: 'Restored', effect: 'The mail is queued again, for the chosen recipients. Unsent NDRs are withdrawn.' },
  replay: { done: 'Replaying', effect: 'The mail is sent once more. Recipients who still have it get a second copy.' },
};

/** @param {string} label @param {HTMLElement} control */
const field = (label, control) => html('label', {}, label, control);

/** @param {string} verb @param {Selection[]} selections @param {Row} more */
async function applyToAll(verb, selections, more) {
  /** @type {Row} */
  const sum = { count: 0, in_delivery: 0, withdrawn_reports: 0 };
  for (const selection of selections) {
    const answer = await call('POST', `messages/${verb}`, { ...selection, if_present: true, ...more });
    for (const [name, value] of Object.entries(answer)) sum[name] = typeof value === 'number' ? sum[name] + value : value;
  }
  return sum;
}

/**
 * As the command line words it.
 * @param {string} verb @param {Row} result
 */
function remarksOn(verb, { in_delivery: active, withdrawn_reports: withdrawn }) {
  const condition = verb === 'remove' ? 'the next hop has not taken it yet' : 'the attempt fails';
  return (active > 0 ? ` For ${pluralize(active, 'message')} in delivery, that takes effect only if ${condition}.` : '')
    + (withdrawn > 0 ? ` Withdrew ${pluralize(withdrawn, 'NDR')} that had not left.` : '');
}

/** @param {Selection} chosen @param {string} server @param {boolean} isOfMessages */
function scopeOf({ ids, queue, filter, recipient }, server, isOfMessages) {
  return details([['Server', server], ['Queue', isOfMessages && !ids && (queue || 'all queues')],
    ['Filter', !ids && (filter ? html('code', {}, filter) : 'none')], ['Recipients', recipient && recipient.join(', ')]]);
}

/**
 * A broken filter could be mended by the brackets that allOf() puts round it, and then mean something else.
 * @param {string} kind @param {Selection[]} chosen @param {string} server
 */
async function checkFilters(kind, chosen, server) {
  for (const { filter } of chosen) if (filter) await call('GET', kind, { filter, server, limit: 0 });
}

/**
 * What can be undone gets a mark in its reason, by which Undo finds just that mail, however much it is.
 * @param {string} verb
 * @returns {{only?: string, mark?: string, back?: {verb: string, filter: string}}}
 */
function planOf(verb) {
  const mark = `[console ${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}]`;
  if (verb === 'suspend') return { only: "status -ne 'suspended'", mark, back: { verb: 'resume', filter: `suspension -like '*${mark}'` } };
  if (verb === 'remove') return { mark, back: { verb: 'restore', filter: `last_error -like '*${mark}*'` } };
  return { only: verb === 'retry' ? "cause -ne 'queue_suspended'" : '' };
}

/** @param {string} verb @param {Selection[]} chosen @param {string} [server] */
export function commandMessages(verb, chosen, server = here().values.server || '') {
  const arrived = `received -le '${new Date(serverNow()).toISOString()}'`, { only, mark, back } = planOf(verb);
  const reason = html('input', { maxlength: 200 }), ndr = html('input', { type: 'checkbox' });
  const connector = html('select', { required: true });
  let confirmed = 0;

  async function count() {
    if (verb === 'redirect') {
      const all = (await call('GET', 'config', { server })).connector || [];
      const names = all.filter((/** @type {Row} */ each) => each.enabled).map((/** @type {Row} */ each) => each.name);
      if (names.length === 0) throw new Error('this server has no connector');
      connector.append(...names.map((/** @type {string} */ name) => html('option', {}, name)));
    }
    await checkFilters('messages', chosen, server);
    const found = await run(true);
    confirmed = found.count;
    return {
      count: confirmed,
      text: (confirmed > 1 && !chosen[0].ids ? 'all ' : '') + pluralize(confirmed, 'message'),
      effect: (found.no_undo ? `This cannot be undone, because ${found.no_undo}.` : verbs[verb].effect) + remarksOn(verb, found),
    };
  }

  /** @param {boolean} dry */
  const run = (dry) => applyToAll(verb, chosen.map((each) => ({ ...each, filter: allOf(each.filter, arrived, only) })), {
    server, dry_run: dry, reason: mark && `${reason.value.trim()} ${mark}`.trim(), ndr: ndr.checked, connector: connector.value,
  });

  /** @param {boolean} dry */
  const goBack = async (dry) => (back ? applyToAll(back.verb, [{ filter: back.filter }], { server, dry_run: dry }) : { count: 0 });

  async function undo() {
    const undone = await goBack(false);
    const none = 'Nothing came back: the mail has been delivered or is no longer kept, or someone has acted on it since.';
    if (!back || undone.count === 0) return { text: none };
    return { text: `${verbs[back.verb].done} ${pluralize(undone.count, 'message')}.${remarksOn(back.verb, undone)}` };
  }

  async function act() {
    // A filter on age or state can come to match more while the question is open. One more retry does no harm.
    const now = verb === 'retry' ? confirmed : (await run(true)).count;
    if (now > confirmed) throw new Error(`nothing was done, since ${pluralize(now, 'message')} match by now. Ask again.`);
    const wayBack = back && { undo, holds: async () => (await goBack(true)).count > 0 };
    return orUnknown(async () => {
      const done = await run(false);
      const text = `${verbs[verb].done} ${pluralize(done.count, 'message')}${done.no_undo ? ' for good' : ''}.${remarksOn(verb, done)}`;
      return { text, ...(done.count > 0 && !done.no_undo && wayBack) };
    }, wayBack);
  }

  const fields = [back && field('Reason, for your colleagues', reason), verb === 'redirect' && field('Connector', connector),
    verb === 'remove' && html('label', { class: 'inline' }, ndr, 'Tell the senders; an NDR that has left cannot be called back')];
  confirm({ verb: capital(verb), effect: verbs[verb].effect, count, act, fields, grave: verb === 'remove',
    scope: scopeOf(chosen[0], server, true) });
}

/** @param {string} verb @param {Selection} chosen @param {string} [server] */
export function commandQueues(verb, chosen, server = here().values.server || '') {
  const reason = html('input', { maxlength: 200 });
  const textOf = (/** @type {Row} */ { queues, message_count: messages }) => (
    `${queues.length === 1 ? `queue ${queues[0]}` : pluralize(queues.length, 'queue')} with ${pluralize(messages, 'message')}`);
  const send = (/** @type {string} */ what, /** @type {Row[]} */ queues, more = {}) => (
    call('POST', `queues/${what}`, { server, ids: queues.map((each) => each.id), ...more }));
  /** @type {Row[]} */
  const met = [];

  async function count() {
    await checkFilters('queues', [chosen], server);
    // Only those that would change, so that Undo changes no other.
    const listed = await call('GET', 'queues', { server, filter: allOf(chosen.filter, "kind -ne 'poison'",
      verb !== 'resubmit' && `status ${verb === 'resume' ? '-eq' : '-ne'} 'suspended'`) });
    met.push(...listed.filter((/** @type {Row} */ each) => !chosen.ids || chosen.ids.includes(each.id)));
    const answer = await send(verb, met, { dry_run: true });
    return { count: answer.count, text: textOf(answer) };
  }

  const other = verb === 'suspend' ? 'resume' : 'suspend';
  const undo = async () => ({ text: `${verbs[other].done} ${textOf(await send(other, met, { undo: true }))}.` });

  async function holds() {
    /** @type {Row[]} */
    const suspended = await call('GET', 'queues', { server, filter: "status -eq 'suspended'" });
    return met.some((queue) => suspended.some((each) => each.id === queue.id) === (verb === 'suspend'));
  }

  const wayBack = verb === 'suspend' || verb === 'resume' ? { undo, holds } : {};
  const act = () => orUnknown(async () => (
    { text: `${verbs[verb].done} ${textOf(await send(verb, met, { reason: reason.value }))}.`, ...wayBack }), wayBack);
  const fields = [verb === 'suspend' && field('Reason, for your colleagues', reason)];
  confirm({ verb: capital(verb), effect: verbs[verb].effect, count, act, fields, scope: scopeOf(chosen, server, false) });
}
