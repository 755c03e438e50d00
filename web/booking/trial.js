/* The answer under a form: each edit is tried as a dry run, and the button then sends it for real. */
import { ask, failureOf, newKey } from '../lib/api.js';
import { fill, h, painted } from '../lib/dom.js';
import { announceChange, onChange } from '../lib/live.js';
import { button, notice, trouble, writeTrouble } from '../lib/widgets.js';
import { capital, sentence, unitText } from '../lib/words.js';
import { breakageNotice, confirmBreakage, findBreakage } from './breakage.js';
import { blockageNote, isCrowdedOut, refusalNotice } from './refusal.js';

/** @import {Child} from '../lib/dom.js' */
/** @import {Booking, Failure, Pool, Request, Shortage} from '../lib/types.js' */
/** @import {Breakage} from './breakage.js' */
/** @import {Blockage, Offer} from './refusal.js' */

/** @typedef {{granted?: Booking, breakage?: Breakage, failure?: Failure, blockage?: Blockage}} Outcome */

/**
 * @typedef {object} Form
 * @property {Pool} pool
 * @property {boolean} admin
 * @property {AbortSignal} signal
 * @property {(granted: Booking) => Child} describe The notice for a yes.
 * @property {(granted?: Booking) => string} verb The button's label.
 * @property {(offer: Offer, refusal: Failure) => void} take
 * @property {(conflict: Shortage, asked: Failure['asked']) => Promise<Blockage>} blockage
 * @property {(booking: Booking) => void} done
 * @property {Offer[]} [offered] The only offers to show.
 * @property {(request: Request) => Promise<Booking>} [dryRun] In place of the plain one.
 * @property {(outcome: Outcome) => void} [answered]
 * @property {(key: string) => void} [awaiting] The key of a write that has no answer yet, or else ''.
 */

const UNFORCEABLE = ['horizon', 'followed', 'changed', 'lending'];

/** @type {Failure} */
const UNANSWERED = { ok: false, error: 'unavailable', message: 'this request was sent before' };

export class Trial {
  /** @type {Request | null} */ #request = null;
  /** @type {Outcome | null} Null until the current request has its answer. */ #outcome = null;
  #sending = false;
  /**
   * The keys of what was sent and not answered, by the request as JSON. Such a request is not tried
   * again, since it might be in its own way.
   * @type {Map<string, string>}
   */
  #unanswered = new Map();

  #verdict = h('div', { class: 'verdict', role: 'status', tabindex: -1 });
  #blockage = h('div');
  #submit = h('button', { type: 'submit', class: 'primary' });
  #force = button('Force…', () => this.#confirm(this.#outcome?.failure ?? null), {
    hidden: true,
  });

  /** @param {Form} form */
  constructor(form) {
    this.form = form;
    this.retry = onChange(form.signal, () => this.#dryRun(), form.pool.pool);
    this.element = h(
      'div',
      { class: 'trial' },
      this.#verdict,
      this.#blockage,
      h('div', { class: 'actions' }, this.#force, this.#submit),
    );
  }

  /**
   * @param {Request} request
   * @param {string} [key] With which it has been sent already, if no answer came.
   */
  ask(request, key = this.#unanswered.get(JSON.stringify(request))) {
    this.#request = request;
    if (key) {
      this.#await(request, key);
      this.#show({ failure: UNANSWERED }, writeTrouble(UNANSWERED));
      return;
    }
    this.#outcome = null;
    this.#submit.textContent ||= this.form.verb();
    this.#force.disabled = true;
    this.element.setAttribute('aria-busy', 'true');
    this.retry();
  }

  /** The form takes no edits meanwhile. */
  get sending() {
    return this.#sending;
  }

  /** @param {Child} note Shown while there is nothing to ask. */
  rest(note) {
    this.#request = null;
    this.#show({}, note);
  }

  async send() {
    const request = this.#request;
    if (!request || this.#sending) return;
    this.#sending = true;
    const label = this.#submit.textContent;
    const known = this.#outcome ?? (await this.#answer(request));
    const barred =
      request !== this.#request || (known.failure && known.failure.error !== 'unavailable');
    // A press that came before the answer agreed only to what the button then said.
    const unseen = ![this.form.verb(), label].includes(this.form.verb(known.granted));
    const resent = this.#unanswered.has(JSON.stringify(request));
    const breaks = request.op === 'outage' && known.breakage?.conflicts.length !== 0;
    if (barred || unseen) this.#verdict.focus();
    else if (breaks && !resent) this.#confirm(null);
    else await this.#record(request);
    this.#sending = false;
  }

  /** @param {boolean} saving */
  #showSaving(saving) {
    if (saving) this.#submit.focus();
    this.#submit.ariaBusy = saving ? 'true' : null;
    this.#submit.textContent = saving ? 'Saving…' : this.form.verb(this.#outcome?.granted);
    const parts = [...(this.element.parentElement?.children ?? []), this.#verdict, this.#force];
    for (const part of parts) part.toggleAttribute('inert', saving && part !== this.element);
  }

  /**
   * @param {Request} request
   * @param {string} key It is '' once the answer has come.
   */
  #await(request, key) {
    if (key) this.#unanswered.set(JSON.stringify(request), key);
    else this.#unanswered.delete(JSON.stringify(request));
    this.form.awaiting?.(key);
  }

  /** @param {Request} request */
  async #record(request) {
    const key = this.#unanswered.get(JSON.stringify(request)) ?? newKey();
    this.#await(request, key);
    this.#showSaving(true);
    try {
      /** @type {Booking} */
      const booking = await ask({ ...request, key });
      this.#await(request, '');
      this.#request = null;
      this.form.done(booking);
      announceChange();
    } catch (error) {
      const failure = failureOf(error);
      if (failure.error === 'unavailable') {
        this.#show({ failure }, writeTrouble(failure));
        return;
      }
      this.#await(request, '');
      if (failure.reason === 'changed') announceChange();
      this.#settle(request, { failure });
    } finally {
      this.#showSaving(false);
    }
  }

  /** @param {Failure | null} overridden */
  #confirm(overridden) {
    if (this.#request) confirmBreakage(this.#request, overridden, this.form.done);
  }

  /**
   * @param {Request} request
   * @returns {Promise<Outcome>}
   */
  async #answer(request) {
    try {
      if (request.op !== 'outage') {
        return {
          granted: await (this.form.dryRun?.(request) ?? ask({ ...request, dry_run: true })),
        };
      }
      const breakage = await findBreakage(request, {});
      return { granted: breakage.booking, breakage };
    } catch (error) {
      return { failure: failureOf(error) };
    }
  }

  async #dryRun() {
    const request = this.#request;
    if (!request) return;
    const outcome = await this.#answer(request);
    const sent = this.#unanswered.has(JSON.stringify(request));
    const stale = request !== this.#request || sent || this.form.signal.aborted;
    if (!stale) this.#settle(request, outcome);
  }

  /**
   * Shows the answer at once, and what is in its way when that is known.
   * @param {Request} request
   * @param {Outcome} outcome
   */
  async #settle(request, outcome) {
    const { failure } = outcome;
    const blocked = failure?.conflict && isCrowdedOut(failure) ? failure.conflict : null;
    if (blocked) outcome.blockage = this.#outcome?.blockage;
    this.#show(outcome, this.#notice(outcome), blocked !== null);
    if (!blocked) return;
    await painted();
    if (outcome !== this.#outcome) return;
    // The refusal stands without this, so a failure here is not worth a message.
    outcome.blockage = await this.form
      .blockage(blocked, failure?.asked)
      .catch((error) => void failureOf(error));
    if (request !== this.#request || outcome !== this.#outcome) return;
    this.#blockage.ariaBusy = null;
    fill(this.#blockage, outcome.blockage && blockageNote(outcome.blockage, this.form.pool));
    this.form.answered?.(outcome);
  }

  /** @param {Outcome} outcome */
  #notice({ granted, breakage, failure }) {
    if (breakage) return breakageNotice(breakage);
    if (!failure) return granted && this.form.describe(granted);
    if (failure.error === 'refused' && failure.reason !== 'changed') {
      return refusalNotice(failure, this.form.offered, (offer) => {
        const latest = this.#outcome?.failure;
        this.form.take(offer, latest?.offers?.[offer] ? latest : failure);
        this.#submit.focus();
      });
    }
    if (failure.error !== 'invalid') return trouble(failure, this.retry);
    return notice(
      'warn',
      'Check the form',
      h(
        'p',
        {},
        sentence(
          failure.message.replace(
            /^\w+:/,
            (name) => capital(unitText(name.slice(0, -1)).replaceAll('_', ' ')) + ':',
          ),
        ),
      ),
    );
  }

  /**
   * @param {Outcome} outcome
   * @param {Child} note Replaces the last only if it differs, so as not to be read out again.
   * @param {boolean} [blocked]
   */
  #show(outcome, note, blocked = false) {
    const { granted, failure } = outcome;
    this.#outcome = outcome;
    if (!(note instanceof Node) || !note.isEqualNode(this.#verdict.firstChild))
      fill(this.#verdict, note);
    if (!blocked) fill(this.#blockage);
    this.#blockage.ariaBusy = blocked ? 'true' : null;
    this.element.removeAttribute('aria-busy');
    this.#force.disabled = false;
    this.#submit.textContent = this.form.verb(granted);
    this.#submit.setAttribute(
      'aria-disabled',
      String(!granted && failure?.error !== 'unavailable'),
    );
    this.#force.hidden = !(
      this.form.admin &&
      failure?.error === 'refused' &&
      !UNFORCEABLE.includes(failure.reason ?? '')
    );
    this.form.answered?.(outcome);
  }
}
