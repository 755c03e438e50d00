/* The API's replies, as far as the portal reads them. Only the type checker loads this file. */

/** @typedef {{op: string, [field: string]: unknown}} Request */
/** @typedef {{start: number, end: number}} Span Half-open, in milliseconds; `end` may be Infinity. */
/** @typedef {{start: string, end: string | null}} Times */
/**
 * Of a project that is not the user's, only the leads are known.
 * @typedef {{project: string, members?: string[], leads?: string[], groups?: string[],
 *   everyone?: boolean}} Roster
 */
/** @typedef {{user: string, admin: boolean, projects: string[], rosters: Roster[]}} Me */
/** @typedef {'nodes' | 'cores' | 'gpus'} Unit What a chart counts. */
/** @typedef {Record<Unit, number>} Amounts */
/** @typedef {{leased: number, reserved: number, down: number, free: number}} Load */

/**
 * @typedef {Load & {pool: string, nodes: number, cores: number, hosts?: string, gpus?: number,
 *   memory?: string | null, headroom: number, advisory: boolean, cluster?: string,
 *   gpu_use?: Load, gpu_model?: string | null, features: string[], lending: boolean}} Pool
 */

/**
 * @typedef {{nodes?: number, unit?: 'cores' | 'slots' | 'gpus', cores?: number, slots?: number,
 *   gpus?: number, spread?: boolean, slot?: {cores: number, memory?: string, gpus?: number}}} Size
 */

/** @typedef {Size & Times & {nominal?: string, arrival?: string}} Occurrence */

/** @typedef {'lease' | 'reservation' | 'contract' | 'outage'} Kind */

/**
 * A promise, by another name than JavaScript's own.
 * @typedef {Size & Times & {id: string, kind: Kind, pool: string, project: string, name: string,
 *   state: string, serial?: number, overdue?: boolean, repeat?: string, tz?: string, next?: Times,
 *   first?: {duration?: number},
 *   skipped?: string[], occurrences?: Occurrence[], on?: string, placement?: string,
 *   reservation?: string, by_name?: boolean, already_leased?: string[], full_at?: string,
 *   arrival?: string, deadline?: string, stages?: (Size & {duration: number})[],
 *   plan?: (Times & {stage: number, count: number})[], tier?: string, qos?: string,
 *   reclaim_at?: string, reason?: string, conflict?: Shortage,
 *   enforced?: boolean, enforcement?: {state: string, reason?: string, submit?: string},
 *   revision?: number, user?: string, note?: string, ended_by?: string | null, reclaimed?: boolean,
 *   gpu_ids?: Record<string, string>, occurrence?: Times, change?: Booking, position?: number,
 *   asap?: boolean, preemptible?: boolean, preempted?: string[], preempted_by?: string | null,
 *   approval?: {status: string, user: string, change: boolean}}} Booking
 */

/**
 * @typedef {{at: string, short_by: number, with: string[], more?: number, unit?: string,
 *   stage?: number}} Shortage
 */

/**
 * @typedef {{size?: number | null, end?: string | null, start?: string | null,
 *   deadline?: string | null, reservation?: string | null, skip_conflicts?: boolean,
 *   qos?: string, first_available?: boolean, asap?: boolean, waitlist?: boolean,
 *   preemptible?: boolean}} Offers
 */

/**
 * @typedef {{ok: false, error: string, message: string, reason?: string, pool?: string,
 *   conflict?: Shortage | null, offers?: Offers, asked?: Size & Times}} Failure
 */

/**
 * @typedef {Times & {pool: string, short_by: number, unit?: string, with: string[],
 *   overdue?: string[]}} Conflict
 */

/** @typedef {{conflicts: Conflict[], withdraw: Booking[]}} Conflicts */
/** @typedef {Times & {capacity: number, unit: Unit, steps: (Load & {start: string})[]}} Forecast */

/**
 * @typedef {{id: string, start: string, end: string, cores?: number, gpus?: number,
 *   gpu_ids?: string}} GanttBar
 */

/**
 * @typedef {{by: 'node' | 'promise', promises: Booking[], hosts?: string,
 *   next_cursor?: string | null, rows: {hosts?: string, nodes?: number, id?: string,
 *   bars: GanttBar[], loans?: GanttBar[]}[]}} Gantt
 */

/**
 * @typedef {{limit: number, used: number, idle?: number, promised?: number, left: number,
 *   over?: number, unit?: string, window?: number, year?: number}} Allowance
 */

/**
 * @typedef {{pool: string | null, owns_cores?: number | null, window?: number | null,
 *   share?: Allowance | null, quota?: Allowance | null, reservations?: Allowance | null,
 *   gpu_quota?: Allowance, max_nodes?: number | null, max_gpus?: number | null,
 *   max_duration?: number | null, qos?: string | null,
 *   start: string, end: string, steps?: {start: string, used: number, idle: number}[]}} Standing
 */

/**
 * @typedef {Pick<Standing, 'pool' | 'max_nodes' | 'max_gpus' | 'max_duration'> &
 *   {reservations_per_year?: number | null, quota?: {core_hours?: number | null,
 *   gpu_hours?: number | null, window: number} | null}} UserPolicy
 */

/** @typedef {{seq: number, time: string, event: string, id: string, pool: string, message: string}} Notice */

/**
 * @typedef {{subscription: string, user?: string, email?: string, events: string[] | null,
 *   sent: string | null, last_error?: string}} Subscription
 */

export {};
