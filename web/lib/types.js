/* The API's replies, as far as the portal reads them. Only the type checker loads this file. */

/** @typedef {{op: string, [field: string]: unknown}} Request */
/** @typedef {{start: number, end: number}} Span Half-open, in milliseconds; `end` may be Infinity. */
/** @typedef {{start: string, end: string | null}} Times */
/** @typedef {{user: string, admin: boolean, projects: string[]}} Me */
/** @typedef {{leased: number, reserved: number, down: number, free: number}} Load */

/**
 * @typedef {Load & {pool: string, nodes: number, cores: number, hosts?: string, gpus?: number,
 *   memory?: string | null, headroom: number, advisory: boolean, cluster?: string}} Pool
 */

/**
 * @typedef {{nodes?: number, unit?: 'cores' | 'slots', cores?: number, slots?: number,
 *   slot?: {cores: number, memory?: string, gpus?: number}}} Size
 */

/** @typedef {'lease' | 'reservation' | 'contract' | 'outage'} Kind */

/**
 * A promise, by another name than JavaScript's own.
 * @typedef {Size & Times & {id: string, kind: Kind, pool: string, project: string, name: string,
 *   state: string, serial?: number, overdue?: boolean, repeat?: string, tz?: string, next?: Times,
 *   skipped?: string[], occurrences?: (Size & Times)[], on?: string, placement?: string,
 *   reservation?: string, by_name?: boolean, already_leased?: string[], full_at?: string,
 *   arrival?: string, deadline?: string, stages?: Size[],
 *   plan?: (Times & {stage: number, count: number})[], tier?: string, qos?: string,
 *   reclaim_at?: string, reason?: string, conflict?: Shortage,
 *   enforced?: boolean, enforcement?: {state: string, reason?: string, submit?: string},
 *   approval?: {status: string, user: string, change: boolean}}} Booking
 */

/**
 * @typedef {{at: string, short_by: number, with: string[], more?: number, unit?: string,
 *   stage?: number}} Shortage
 */

/**
 * @typedef {{size?: number | null, end?: string | null, start?: string | null,
 *   deadline?: string | null, reservation?: string | null, skip_conflicts?: boolean}} Offers
 */

/**
 * @typedef {{ok: false, error: string, message: string, reason?: string, pool?: string,
 *   conflict?: Shortage | null, offers?: Offers, asked?: Size & Times}} Failure
 */

/** @typedef {Times & {pool: string, short_by: number, unit?: string, with: string[]}} Conflict */
/** @typedef {{conflicts: Conflict[], withdraw: Booking[]}} Conflicts */
/** @typedef {Times & {capacity: number, unit: string, steps: (Load & {start: string})[]}} Forecast */

/**
 * @typedef {{by: 'node' | 'promise', promises: Booking[], rows: {hosts?: string, nodes?: number,
 *   id?: string, bars: {id: string, start: string, end: string, cores?: number}[]}[]}} Gantt
 */

/**
 * @typedef {{limit: number, used: number, idle?: number, promised?: number, left: number,
 *   window?: number, year?: number}} Allowance
 */

/**
 * @typedef {{pool: string | null, owns_cores?: number | null, window?: number | null,
 *   share?: Allowance | null, quota?: Allowance | null, reservations?: Allowance | null,
 *   start: string, end: string, steps?: {start: string, used: number, idle: number}[]}} Standing
 */

export {};
