/* What every dialog that acts on a promise has: fresh figures, and a button that sends it once. */
import { ask, failureOf, writer } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { announceChange, onChange, successive } from '../lib/live.js';
import { carefulButton, dialog, field, notice, toast, writeTrouble } from '../lib/widgets.js';
import { endingText, isOver } from './state.js';

/** @import {Child} from '../lib/dom.js' */
/** @import {Booking, Me, Pool, Request} from '../lib/types.js' */

/** @typedef {{booking: Booking, pool: Pool, me: Me}} Subject */

/** @param {Booking} booking The fields that name it, and stop a request if it has since changed. */
export const asSeen = ({ id, pool, revision }) => ({ id, pool, if_revision: revision });

/**
 * A dialog that starts again, and says so, if the promise is changed while it is open.
 * @param {string} title
 * @param {Booking} booking
 * @param {(booking: Booking, close: () => void, signal: AbortSignal) => Child | Child[]} content
 */
export function promiseDialog(title, booking, content) {
  dialog(title, (close, signal) => {
    const nextView = successive(signal);
    const body = h('div', { class: 'stack' }, content(booking, close, nextView()));
    const { id, pool } = booking;
    let { revision } = booking;
    const refresh = async () => {
      /** @type {Booking} */
      const latest = await ask({ op: 'show', id, pool }, { signal });
      if (latest.revision === revision && !isOver(latest)) return;
      revision = latest.revision;
      const view = nextView();
      const news = isOver(latest)
        ? notice('plain', `${id} is over`, h('p', {}, endingText(latest)))
        : notice('warn', 'It has just been changed', h('p', {}, 'These are its new figures.'));
      fill(
        body,
        h('div', { role: 'alert' }, news),
        !isOver(latest) && content(latest, close, view),
      );
    };
    onChange(signal, refresh, pool);
    return body;
  });
}

/**
 * A button that sends one request, and closes its dialog or says what went wrong.
 * @param {string} label
 * @param {() => Request} request
 * @param {string} success
 * @param {{close: () => void, errors: HTMLElement}} within
 */
export function sendButton(label, request, success, { close, errors }) {
  const write = writer();
  const send = async () => {
    try {
      await write(request());
      close();
      toast(success);
    } catch (error) {
      fill(errors, writeTrouble(failureOf(error)));
    }
    announceChange();
  };
  return carefulButton(label, send, { class: 'danger' });
}

/** A field for why something is taken from a project, and a function that gives its text. */
export function reasonField() {
  const input = h('input', { autocomplete: 'off', 'data-key': 'reason' });
  return {
    input,
    element: field('Reason, which the project will see', input),
    text: () => input.value.trim() || undefined,
  };
}
