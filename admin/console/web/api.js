// The admin API, with the token of whoever has signed in.
import { here } from './place.js';

/** @typedef {Record<string, any>} Row a record as openapi.yaml describes it */

const tokenKey = 'waypost-token';

export const session = {
  user: '', role: '', hostname: '', server: '', servers: [''], tracking: true, has_domains: true, today: '', skew: 0,
};

export class ApiError extends Error {
  /** @param {number} status zero if there was no answer @param {string} text @param {Row[]} rows that came before it */
  constructor(status, text, rows = []) {
    super(text);
    this.rows = rows;
    this.status = status;
  }
}

// A tab keeps the token that it began with, so that it acts under the name that it shows, whoever signs in elsewhere.
let ownToken = sessionStorage.getItem(tokenKey) || localStorage.getItem(tokenKey) || '';
if (ownToken) sessionStorage.setItem(tokenKey, ownToken);

export const token = () => ownToken;
export const mayAct = () => session.role === 'operator';
export const mayManageDevices = () => mayAct() || session.role === 'helpdesk';
export const serverNow = () => Date.now() + session.skew;

/** @param {string} secret empty to sign out @param {boolean} lasting */
export function keepToken(secret, lasting = false) {
  if (localStorage.getItem(tokenKey) === ownToken) localStorage.removeItem(tokenKey);
  ownToken = secret;
  sessionStorage.setItem(tokenKey, secret);
  if (secret && lasting) localStorage.setItem(tokenKey, secret);
}

/**
 * In seconds. A search or a command may have to read a long queue.
 * @param {string} method @param {string} path
 */
const timeoutOf = (method, path) => (method !== 'GET' || path === 'doctor' ? 120
  : /^(status|flow|alerts|caller|topology)$/.test(path) ? 10 : 60);

/**
 * Whether the server may have carried out a command all the same.
 * @param {unknown} failure
 */
export const isAnswerLost = (failure) => failure instanceof ApiError && [0, 502, 504].includes(failure.status);

/**
 * @param {string} method @param {string} path @param {Row} values @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(method, path, values = {}, signal = undefined) {
  const given = Object.entries({ server: here().values.server, ...values })
    .filter(([, value]) => value !== undefined && value !== '');
  const inQuery = method === 'GET';
  const seconds = timeoutOf(method, path), request = new AbortController(), abort = () => request.abort();
  const timer = setTimeout(abort, seconds * 1000);
  if (signal) signal.addEventListener('abort', abort, { signal: request.signal });
  let response, answer;
  try {
    response = await fetch(`api/v1/${path}${inQuery ? '?' + new URLSearchParams(given) : ''}`, {
      method,
      signal: request.signal,
      headers: { Authorization: `Bearer ${token()}`, 'Content-Type': 'application/json' },
      body: inQuery ? null : JSON.stringify(Object.fromEntries(given)),
    });
    answer = await response.json();
  } catch (failure) {
    if (request.signal.aborted) throw new ApiError(0, `the server gave no answer in ${seconds} seconds`);
    throw new ApiError(0, response ? 'the answer was cut short' : 'the server cannot be reached');
  } finally {
    clearTimeout(timer);
    abort();
  }
  if (response.status === 401) window.dispatchEvent(new CustomEvent('refused', { detail: answer.error }));
  // A list that fails half way ends in its error.
  const last = Array.isArray(answer) ? answer[answer.length - 1] : null;
  if (last && Object.keys(last).join() === 'error') throw new ApiError(500, last.error, answer.slice(0, -1));
  if (!response.ok) throw new ApiError(response.status, answer.error);
  return answer;
}

/**
 * For a question whose 404 only means that nothing is known.
 * @param {Promise<Row[]>} asked
 */
export async function orNone(asked) {
  try {
    return await asked;
  } catch (failure) {
    if (failure instanceof ApiError && failure.status === 404) return [];
    throw failure;
  }
}

/** @param {string} method @param {Row} [values] @returns {Promise<Row>} */
export async function callSession(method, values = undefined) {
  const request = new AbortController();
  setTimeout(() => request.abort(), 30000);
  const response = await fetch('session', {
    method, signal: request.signal, headers: { Authorization: `Bearer ${token()}` }, body: JSON.stringify(values),
  }).catch(() => { throw new ApiError(0, 'the server cannot be reached'); });
  const answer = await response.json();
  if (!response.ok) throw new ApiError(response.status, answer.error);
  return answer;
}

export async function signIn() {
  const caller = await call('GET', 'caller', { server: '' });
  Object.assign(session, caller, { skew: Date.parse(caller.time) - Date.now() });
}

/**
 * As a value in a filter.
 * @param {string} text
 */
export const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {(string | undefined | false)[]} filters */
export const allOf = (...filters) => filters.filter(Boolean).map((each) => `(${each})`).join(' -and ');
