/* The schema, as the steps that lead from an empty database to the present format. A released step
 * is never edited: add another, and a sample to tests/samples. */
#include "store/schema.h"

enum {
    OLDEST_FORMAT = 4
};

static const char format_4[] =
    "CREATE TABLE site ("
    "  clock INTEGER NOT NULL, test_clock INTEGER NOT NULL, last_seq INTEGER NOT NULL,"
    "  last_serial INTEGER NOT NULL, generation INTEGER NOT NULL DEFAULT 0);"
    "INSERT INTO site VALUES (0, 0, 0, 0, 0);"

    "CREATE TABLE pool ("
    "  name TEXT NOT NULL, added_at INTEGER NOT NULL, removed_at INTEGER,"
    "  nodes INTEGER NOT NULL, cores INTEGER NOT NULL, mebibytes INTEGER NOT NULL,"
    "  gpus INTEGER NOT NULL, headroom INTEGER NOT NULL, advisory INTEGER NOT NULL,"
    "  until_released INTEGER NOT NULL, hosts TEXT, present BLOB,"
    "  after_serial INTEGER NOT NULL DEFAULT 0, cluster_name TEXT,"
    "  public_share INTEGER NOT NULL DEFAULT 0, rate INTEGER NOT NULL DEFAULT 0,"
    "  approval_above INTEGER NOT NULL DEFAULT 9223372036854775807,"
    "  idle_after INTEGER NOT NULL DEFAULT 9223372036854775807,"
    "  idle_since INTEGER NOT NULL DEFAULT 0);"
    "CREATE UNIQUE INDEX pool_current ON pool (name) WHERE removed_at IS NULL;"

    "CREATE TABLE member ("
    "  project TEXT NOT NULL, user_name TEXT NOT NULL,"
    "  PRIMARY KEY (project, user_name)) WITHOUT ROWID;"
    "CREATE INDEX member_user ON member (user_name);"

    "CREATE TABLE promise ("
    "  serial INTEGER PRIMARY KEY, pool TEXT NOT NULL, project TEXT NOT NULL, name TEXT NOT NULL,"
    "  kind INTEGER NOT NULL, start_at INTEGER NOT NULL, end_at INTEGER NOT NULL,"
    "  nodes INTEGER NOT NULL, marks INTEGER NOT NULL, outcome INTEGER NOT NULL, owner TEXT);"
    "CREATE INDEX promise_open ON promise ("
    "  pool, serial, project, name, kind, start_at, end_at, nodes, marks, outcome)"
    "  WHERE outcome = 0;"
    "CREATE INDEX promise_id ON promise (project, name);"
    "CREATE INDEX promise_pending ON promise (pool) WHERE outcome = 4;"

    "CREATE TABLE log ("
    "  seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, action TEXT NOT NULL, user_name TEXT,"
    "  via TEXT, forced INTEGER NOT NULL, detail TEXT,"
    "  was_start_at INTEGER NOT NULL, was_end_at INTEGER NOT NULL, was_nodes INTEGER NOT NULL,"
    "  serial INTEGER NOT NULL, pool TEXT, project TEXT, name TEXT, kind INTEGER NOT NULL,"
    "  start_at INTEGER NOT NULL, end_at INTEGER NOT NULL, nodes INTEGER NOT NULL,"
    "  marks INTEGER NOT NULL, outcome INTEGER NOT NULL);"

    "CREATE TABLE request_key ("
    "  user_name TEXT NOT NULL, request_key TEXT NOT NULL, at INTEGER NOT NULL,"
    "  digest TEXT NOT NULL, reply TEXT NOT NULL, PRIMARY KEY (user_name, request_key));"
    "CREATE INDEX request_key_at ON request_key (at);"

    "CREATE TABLE detail ("
    "  serial INTEGER PRIMARY KEY, flags INTEGER NOT NULL, slot_cores INTEGER NOT NULL,"
    "  slot_mebibytes INTEGER NOT NULL, slot_gpus INTEGER NOT NULL, wall_start INTEGER NOT NULL,"
    "  length INTEGER NOT NULL, expanded_until INTEGER NOT NULL, written_at INTEGER NOT NULL,"
    "  holder TEXT, reservation TEXT, guest TEXT, users TEXT, user_groups TEXT, accounts TEXT,"
    "  rule TEXT, zone TEXT, on_nodes BLOB, within_nodes BLOB, shares BLOB, spans BLOB,"
    "  skipped BLOB, placement BLOB, core_ids BLOB, stages BLOB, windows BLOB, plan BLOB,"
    "  note TEXT, enforcement TEXT, idle_since INTEGER NOT NULL DEFAULT 0, request TEXT,"
    "  reason TEXT, qos TEXT);"

    "CREATE TABLE token ("
    "  id TEXT NOT NULL PRIMARY KEY, digest TEXT NOT NULL, user_name TEXT NOT NULL,"
    "  admin INTEGER NOT NULL, label TEXT, added_at INTEGER NOT NULL, expires_at INTEGER NOT NULL,"
    "  revoked_at INTEGER);"
    "CREATE UNIQUE INDEX token_digest ON token (digest);"

    "CREATE TABLE follower ("
    "  cluster_name TEXT NOT NULL PRIMARY KEY, tag TEXT NOT NULL, holder TEXT NOT NULL,"
    "  expires_at INTEGER NOT NULL, metered_until INTEGER NOT NULL);"

    "CREATE TABLE policy ("
    "  project TEXT NOT NULL, pool TEXT NOT NULL, qos TEXT NOT NULL, normal_qos TEXT NOT NULL,"
    "  owns_cores INTEGER NOT NULL, share_window INTEGER NOT NULL, max_nodes INTEGER NOT NULL,"
    "  max_duration INTEGER NOT NULL, reservations_per_year INTEGER NOT NULL,"
    "  quota INTEGER NOT NULL, quota_window INTEGER NOT NULL, PRIMARY KEY (project, pool));"

    "CREATE TABLE meter ("
    "  project TEXT NOT NULL, end_at INTEGER NOT NULL, seq INTEGER NOT NULL,"
    "  start_at INTEGER NOT NULL, pool TEXT NOT NULL, holder TEXT, serial INTEGER NOT NULL,"
    "  leased INTEGER NOT NULL, cores INTEGER NOT NULL,"
    "  PRIMARY KEY (project, end_at, seq, start_at)) WITHOUT ROWID;"

    "CREATE TABLE began ("
    "  project TEXT NOT NULL, start_at INTEGER NOT NULL, name TEXT NOT NULL, pool TEXT NOT NULL,"
    "  PRIMARY KEY (project, start_at, name, pool)) WITHOUT ROWID;"

    "CREATE TABLE pool_rate ("
    "  pool TEXT NOT NULL, since_at INTEGER NOT NULL, rate INTEGER NOT NULL,"
    "  PRIMARY KEY (pool, since_at));";

static const char format_5[] =
    "CREATE INDEX promise_loans ON promise (end_at) WHERE (marks & 128) <> 0;"
    "ALTER TABLE pool ADD COLUMN lending INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE detail ADD COLUMN not_before INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE detail ADD COLUMN lent_cores INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE detail ADD COLUMN lent_gpus INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE detail ADD COLUMN preempted_by TEXT;"
    "ALTER TABLE promise ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE promise ADD COLUMN ended_by TEXT;"
    "ALTER TABLE log ADD COLUMN owner TEXT;"
    "ALTER TABLE log ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE log ADD COLUMN ended_by TEXT;"
    "UPDATE promise SET ended_by = log.user_name FROM log WHERE log.serial = promise.serial"
    "  AND log.outcome = promise.outcome"
    "  AND (log.outcome = 3 OR (log.outcome = 2 AND log.was_nodes > 0));"
    "DROP INDEX promise_open;"
    "CREATE INDEX promise_open ON promise ("
    "  pool, serial, project, name, kind, start_at, end_at, nodes, marks, outcome, owner, revision,"
    "  ended_by) WHERE outcome = 0;"
    "ALTER TABLE detail ADD COLUMN lacking BLOB;"
    "ALTER TABLE detail ADD COLUMN vouched BLOB;"
    "ALTER TABLE pool ADD COLUMN overdue_grace INTEGER NOT NULL DEFAULT 3600;"
    "ALTER TABLE pool ADD COLUMN max_booked INTEGER NOT NULL DEFAULT 2592000;"
    "ALTER TABLE pool ADD COLUMN scheduler_traits INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE pool ADD COLUMN max_mebibytes_per_core INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE pool ADD COLUMN partitions TEXT;"
    "ALTER TABLE pool ADD COLUMN gpu_model TEXT;"
    "ALTER TABLE pool ADD COLUMN features TEXT;"
    "ALTER TABLE pool ADD COLUMN mebibytes_per_core INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE pool ADD COLUMN gpu_rate INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE pool ADD COLUMN charge INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE detail ADD COLUMN gpu_ids BLOB;"
    "ALTER TABLE policy ADD COLUMN max_gpus INTEGER NOT NULL DEFAULT 9223372036854775807;"
    "ALTER TABLE policy ADD COLUMN gpu_quota INTEGER NOT NULL DEFAULT 9223372036854775807;"
    "ALTER TABLE meter ADD COLUMN gpus INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE meter ADD COLUMN extra_weight INTEGER NOT NULL DEFAULT 0;"
    "UPDATE meter SET gpus = meter.cores / pool.cores * pool.gpus FROM pool"
    "  WHERE pool.name = meter.pool AND pool.gpus > 0 AND pool.after_serial = ("
    "    SELECT max(other.after_serial) FROM pool AS other"
    "    WHERE other.name = meter.pool AND other.after_serial < meter.serial);"
    "UPDATE meter SET gpus = meter.cores / slot_cores * slot_gpus FROM detail"
    "  WHERE detail.serial = meter.serial AND slot_cores > 0 AND (meter.gpus <> 0 OR slot_gpus > "
    "0);"
    "ALTER TABLE pool_rate ADD COLUMN gpu_rate INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE pool_rate ADD COLUMN charge INTEGER NOT NULL DEFAULT 0;"
    /* The past was billed by cores, and so is the future where there is a rate. */
    "UPDATE pool SET charge = 1 WHERE rate > 0;"
    "UPDATE pool_rate SET charge = 1;"
    "INSERT INTO pool_rate (pool, since_at, rate)"
    "  SELECT name, clock, 0 FROM pool, site WHERE removed_at IS NULL AND rate = 0"
    "  ON CONFLICT (pool, since_at) DO UPDATE SET charge = 0;"
    "ALTER TABLE follower ADD COLUMN seen_at INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE follower ADD COLUMN members TEXT;"
    "UPDATE follower SET seen_at = expires_at - 60;"

    "ALTER TABLE pool ADD COLUMN notice INTEGER NOT NULL DEFAULT 3600;"
    "CREATE TABLE notice ("
    "  at INTEGER NOT NULL, log_seq INTEGER NOT NULL, event TEXT NOT NULL,"
    "  serial INTEGER NOT NULL, aspect INTEGER NOT NULL, pool TEXT NOT NULL,"
    "  project TEXT NOT NULL, name TEXT NOT NULL, kind INTEGER NOT NULL,"
    "  start_at INTEGER NOT NULL, end_at INTEGER NOT NULL, actor TEXT, why TEXT,"
    "  user_name TEXT,"
    "  PRIMARY KEY (at, log_seq, event, serial)) WITHOUT ROWID;"
    "CREATE TABLE told (pool TEXT NOT NULL PRIMARY KEY, until_at INTEGER NOT NULL);"
    /* The minus says that nothing has been told yet. */
    "INSERT INTO told SELECT DISTINCT name, -clock FROM pool, site;"

    "ALTER TABLE pool ADD COLUMN approval_longer INTEGER NOT NULL DEFAULT 9223372036854775807;"

    "ALTER TABLE member ADD COLUMN is_lead INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE member_group ("
    "  project TEXT NOT NULL, group_name TEXT NOT NULL,"
    "  PRIMARY KEY (project, group_name)) WITHOUT ROWID;"

    "CREATE TABLE subscription ("
    "  id TEXT NOT NULL PRIMARY KEY, user_name TEXT, project TEXT, email TEXT, webhook TEXT,"
    "  secret TEXT, zone TEXT NOT NULL, events TEXT, error TEXT, admin INTEGER NOT NULL,"
    "  sent_seq INTEGER NOT NULL, sent_at INTEGER NOT NULL, test_wanted INTEGER NOT NULL,"
    "  next_try INTEGER NOT NULL, failures INTEGER NOT NULL, failing_since INTEGER NOT NULL,"
    "  dropped INTEGER NOT NULL);"
    "CREATE TABLE idle_run ("
    "  serial INTEGER NOT NULL, node INTEGER NOT NULL, since_at INTEGER NOT NULL,"
    "  seen_at INTEGER NOT NULL, due_at INTEGER NOT NULL,"
    "  PRIMARY KEY (serial, node)) WITHOUT ROWID;"

    /* YARN's user and definition were in the note, which any member could write. So the user that
     * it names counts only if they made this contract, or an earlier one of its id. */
    "ALTER TABLE detail ADD COLUMN yarn_user TEXT;"
    "ALTER TABLE detail ADD COLUMN yarn_submission TEXT;"
    "ALTER TABLE detail ADD COLUMN yarn_deadline INTEGER;"
    "CREATE INDEX detail_yarn ON detail (yarn_deadline) WHERE yarn_deadline IS NOT NULL;"
    "UPDATE detail SET yarn_user = ("
    "  SELECT coalesce((SELECT min(earlier.owner) FROM promise AS earlier"
    "    WHERE earlier.project = promise.project AND earlier.name = promise.name"
    "    AND earlier.serial <= promise.serial AND '{\"user\":\"' || earlier.owner || '\",'"
    "      = substr(detail.note, 1, length(earlier.owner) + 11)), promise.owner)"
    "  FROM promise WHERE promise.serial = detail.serial"
    "  AND substr(promise.name, 1, 12) = 'reservation_')"
    "  WHERE note LIKE '{\"user\":%\"reservation-definition\":%' AND flags / 32 % 2 = 0;"
    /* The deadline is in a blob, and is no later than the booking horizon was. */
    "UPDATE detail SET yarn_submission = note, note = NULL, yarn_deadline = 317000000 +"
    "  (SELECT start_at FROM promise WHERE promise.serial = detail.serial)"
    "  WHERE yarn_user IS NOT NULL;"

    "CREATE TABLE user_policy ("
    "  project TEXT NOT NULL, pool TEXT NOT NULL, max_nodes INTEGER NOT NULL,"
    "  max_duration INTEGER NOT NULL, reservations_per_year INTEGER NOT NULL,"
    "  quota INTEGER NOT NULL, quota_window INTEGER NOT NULL, max_gpus INTEGER NOT NULL,"
    "  gpu_quota INTEGER NOT NULL, PRIMARY KEY (project, pool));"
    "ALTER TABLE began ADD COLUMN user_name TEXT;"
    "UPDATE began SET user_name = (SELECT min(owner) FROM promise"
    "  WHERE promise.project = began.project AND promise.name = began.name"
    "  AND promise.pool = began.pool AND promise.start_at <= began.start_at);";

static const char *const steps[] = {format_4, format_5};

const struct migrations earmark_migrations = {
    .steps = steps,
    .oldest = OLDEST_FORMAT,
    .latest = OLDEST_FORMAT + G_N_ELEMENTS(steps) - 1,
};
