#include "store/tables/details.h"

#include <stddef.h>
#include <string.h>

#include "model/placement.h"
#include "store/packing.h"

/* The values are stored. */
enum flag {
    FLAG_PRESENT = 1,
    FLAG_FLEXIBLE = 2,
    FLAG_FIRST_AVAILABLE = 4,
    FLAG_PLACEMENT_BROKEN = 8,
    FLAG_WALL_LENGTH = 16,
    FLAG_CHILD = 32,
    FLAG_FIXED = 64,
    FLAG_EXEMPT = 1 << 20,
    FLAG_RECLAIMED = 1 << 21,
    FLAG_ASAP = 1 << 26,
    FLAG_BY_ADMIN = 1 << 27,
    FLAG_NEVER_LENT = 1 << 28,
    FLAG_SKIPS = 1 << 29,
    FLAG_IN_CORES = 1 << 12,
    FLAG_IN_GPUS = 1 << 13,
    FLAG_SPREAD = 1 << 14,
    FLAG_YARN_OUTDATED = 1 << 25,
    MODE_UNIT = 256, /* these two take two bits each */
    PREFERENCE_UNIT = 1024,
};

#define DETAIL_VALUES                                                                              \
    "?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19,"            \
    " ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29, ?30, ?31, ?32, ?33, ?34, ?35, ?36,"        \
    " ?37, ?38, ?39, ?40, ?41, ?42"

enum {
    NUMBERS = 13 /* with the serial */
};

static bool is_interval(int64_t start, int64_t end)
{
    return start >= 0 && start <= MAX_TIME && start <= end && (end <= 2 * MAX_TIME || end == NEVER);
}

static bool is_range(const struct range *range, int64_t limit)
{
    return range->first >= 0 && range->first < range->stop && range->stop <= limit &&
           range->each > 0 && range->each <= MAX_PER_NODE;
}

static bool is_stage(const void *element)
{
    const struct stage *stage = element;
    return stage->gang > 0 && stage->gang <= stage->count && stage->count <= MAX_SLOTS &&
           stage->duration > 0 && stage->duration <= MAX_TIME && stage->slot.cores >= 0 &&
           stage->slot.cores <= MAX_PER_NODE;
}

static bool is_wave(const void *element)
{
    const struct wave *wave = element;
    return is_interval(wave->start, wave->end) && wave->count > 0 && wave->count <= MAX_SLOTS;
}

static bool is_span(const void *element)
{
    const struct span *span = element;
    return is_interval(span->start, span->end) && span->count > 0 && span->count <= MAX_SLOTS;
}

static bool is_piece(const void *element)
{
    const struct piece *piece = element;
    return is_interval(piece->start, piece->end) && is_range(&piece->nodes, MAX_NAMED_NODES);
}

static bool is_time(const void *element)
{
    return is_interval(*(const int64_t *)element, *(const int64_t *)element);
}

static bool is_run(const void *element)
{
    const struct range *run = element;
    return is_interval(run->first, run->stop) && run->each > 0;
}

static bool is_shortage(const void *element)
{
    return is_run(element) && ((const struct range *)element)->each <= 4 * (int64_t)MAX_SLOTS;
}

static bool is_node_range(const void *element)
{
    return is_range(element, MAX_NAMED_NODES);
}

static bool is_id_range(const void *element)
{
    return is_range(element, (int64_t)MAX_NAMED_NODES * MAX_PER_NODE);
}

#define AT(member) offsetof(struct details, member)

/* The members that follow the numbers, in the order of DETAIL_COLUMNS. */
static const size_t texts[] = {
    AT(holder.key),      AT(reservation), AT(guest),     AT(access.users), AT(access.groups),
    AT(access.accounts), AT(when.rule),   AT(when.zone), AT(note),         AT(qos),
    AT(enforcement),     AT(request),     AT(reason),    AT(yarn.user),    AT(yarn.submission),
    AT(preempted_by)};

static const struct array_column {
    size_t offset;
    GArray *(*create)(void);
    bool (*is_sound)(const void *element);
} arrays[] = {
    {AT(where.on), ranges_new, is_node_range},
    {AT(where.within), ranges_new, is_node_range},
    {AT(where.per_node), ranges_new, is_node_range},
    {AT(when.occurrences), spans_new, is_span}, /* or the arrivals; and empty for a contract */
    {AT(when.skipped), times_new, is_time},
    {AT(placement), placement_new, is_piece},
    {AT(core_ids), ranges_new, is_id_range},
    {AT(contract.stages), stages_new, is_stage},
    {AT(contract.windows), spans_new, is_span},
    {AT(contract.plan), waves_new, is_wave},
    {AT(vouched), ranges_new, is_run},
    {AT(lacking), ranges_new, is_shortage},
    {AT(gpu_ids), ranges_new, is_id_range},
};

static bool take_arrays(struct sql_row *row, struct details *details)
{
    bool sound = true;
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) {
        struct sql_value blob = sql_take_blob(row);
        if (!blob.blob)
            continue;
        GArray *array = arrays[i].create();
        G_STRUCT_MEMBER(GArray *, details, arrays[i].offset) = array;
        sound &= table_unpack(array, blob.blob, blob.size);
        for (size_t j = 0, size = g_array_get_element_size(array); j < array->len; j++)
            sound &= arrays[i].is_sound(array->data + j * size);
    }
    return sound;
}

static bool is_whole_contract(const struct contract_terms *contract)
{
    bool whole = contract->stages->len > 0 && contract->windows && contract->plan;
    FOR_EACH (const struct wave, wave, contract->plan)
        whole &= wave->stage >= 0 && wave->stage < contract->stages->len;
    return whole;
}

/* Indexed by enum sizing. */
static const int64_t sizing_flags[] = {0, FLAG_IN_CORES, FLAG_IN_GPUS, FLAG_SPREAD};

static void take_flags(int64_t flags, struct details *details)
{
    for (enum sizing sizing = 0; sizing < G_N_ELEMENTS(sizing_flags); sizing++)
        details->sizing = flags & sizing_flags[sizing] ? sizing : details->sizing;
    details->where.flexible = flags & FLAG_FLEXIBLE;
    details->placement_broken = flags & FLAG_PLACEMENT_BROKEN;
    details->when.wall_length = flags & FLAG_WALL_LENGTH;
    details->contract.fixed = flags & FLAG_FIXED;
    details->yarn.outdated = flags & FLAG_YARN_OUTDATED;
    details->exempt = flags & FLAG_EXEMPT;
    details->queue.asap = flags & FLAG_ASAP;
    details->queue.by_admin = flags & FLAG_BY_ADMIN;
    details->queue.skips = flags & FLAG_SKIPS;
    details->never_lent = flags & FLAG_NEVER_LENT;
    details->reclaimed = flags & FLAG_RECLAIMED;
    details->contract.mode = (enum mode)((uint64_t)flags / MODE_UNIT % 4);
    details->contract.preference = (enum preference)((uint64_t)flags / PREFERENCE_UNIT % 4 % 3);
}

/* The kind, timing, holder and parent are stored only by what they imply. Returns whether the
 * columns agree on them. */
static bool derive_types(int64_t flags, struct terms *terms, struct details *details)
{
    struct when *when = &details->when;
    bool has_spans = when->occurrences != NULL;
    g_autofree char *key = g_strdup(details->holder.key);
    details_set_holder_by_key(details, key);
    if (details->contract.stages) {
        terms->kind = KIND_CONTRACT;
        when->timing = TIMING_PLANNED;
        details_set_array(&when->occurrences, NULL);
    } else if (flags & FLAG_FIRST_AVAILABLE) {
        when->timing = TIMING_FIRST_AVAILABLE;
        when->arrivals = g_steal_pointer(&when->occurrences);
    } else if (flags & FLAG_CHILD) {
        when->timing = TIMING_PLANNED;
        details_set_text(&details->parent, key);
    } else if (has_spans) {
        when->timing = TIMING_SERIES;
    }
    return (has_spans || (when->timing == TIMING_ONCE && !when->rule)) &&
           !when->rule == !when->zone &&
           (!key || strlen(details->holder.account) <= MAX_NAME_BYTES) &&
           (!details->contract.stages || is_whole_contract(&details->contract));
}

static bool is_per_node(int64_t count)
{
    return count >= 0 && count <= MAX_PER_NODE;
}

bool slot_is_sound(struct shape slot)
{
    return is_per_node(slot.cores) && is_per_node(slot.gpus) && slot.mebibytes >= 0 &&
           slot.mebibytes <= MAX_MEBIBYTES;
}

bool take_details(struct sql_row *row, struct terms *terms)
{
    int64_t flags = sql_take_number(row);
    terms->details = NULL;
    if (!flags)
        return true;
    struct details *details = details_copy(NULL);
    terms->details = details;
    take_flags(flags, details);
    int64_t *numbers[] = {
        &details->slot.cores,      &details->slot.mebibytes, &details->slot.gpus,
        &details->when.wall_start, &details->when.length,    &details->when.expanded_until,
        &details->written_at,      &details->idle_since,     &details->queue.not_before,
        &details->lent_cores,      &details->lent_gpus};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = sql_take_number(row);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        details_set_text(G_STRUCT_MEMBER_P(details, texts[i]), sql_take_text(row));
    return take_arrays(row, details) && derive_types(flags, terms, details) &&
           slot_is_sound(details->slot) && is_per_node(details->lent_cores) &&
           is_per_node(details->lent_gpus);
}

static int64_t flags_of(const struct details *details)
{
    return FLAG_PRESENT | (details->yarn.outdated ? FLAG_YARN_OUTDATED : 0) |
           sizing_flags[details->sizing] | (details->where.flexible ? FLAG_FLEXIBLE : 0) |
           (details->when.timing == TIMING_FIRST_AVAILABLE ? FLAG_FIRST_AVAILABLE : 0) |
           (details->placement_broken ? FLAG_PLACEMENT_BROKEN : 0) |
           (details->when.wall_length ? FLAG_WALL_LENGTH : 0) | (details->parent ? FLAG_CHILD : 0) |
           (details->contract.fixed ? FLAG_FIXED : 0) | (details->exempt ? FLAG_EXEMPT : 0) |
           (details->queue.asap ? FLAG_ASAP : 0) | (details->queue.by_admin ? FLAG_BY_ADMIN : 0) |
           (details->queue.skips ? FLAG_SKIPS : 0) | (details->never_lent ? FLAG_NEVER_LENT : 0) |
           (details->reclaimed ? FLAG_RECLAIMED : 0) | (int64_t)details->contract.mode * MODE_UNIT |
           (int64_t)details->contract.preference * PREFERENCE_UNIT;
}

/* It is there only to be indexed. */
static bool write_yarn_deadline(struct store *store, const struct terms *terms,
                                struct failure *failure)
{
    const GArray *windows = terms->details->contract.windows;
    int64_t deadline = windows && windows->len > 0
                           ? g_array_index(windows, struct span, windows->len - 1).end
                           : terms->end;
    return sql_write(store,
                     SQL("UPDATE detail SET yarn_deadline = ?2 WHERE serial = ?1",
                         SQL_NUMBER(terms->serial), SQL_NUMBER(deadline)),
                     failure);
}

bool store_write_details(struct store *store, const struct terms *terms, struct failure *failure)
{
    struct details details = *terms_details(terms);
    g_autoptr(GArray) none = terms_contract(terms) ? spans_new() : NULL;
    details.when.occurrences = none ? none : (GArray *)terms_spans(terms);
    struct sql_value values[NUMBERS + G_N_ELEMENTS(texts) + G_N_ELEMENTS(arrays)] = {
        SQL_NUMBER(terms->serial),
        SQL_NUMBER(flags_of(&details)),
        SQL_NUMBER(details.slot.cores),
        SQL_NUMBER(details.slot.mebibytes),
        SQL_NUMBER(details.slot.gpus),
        SQL_NUMBER(details.when.wall_start),
        SQL_NUMBER(details.when.length),
        SQL_NUMBER(details.when.expanded_until),
        SQL_NUMBER(details.written_at),
        SQL_NUMBER(details.idle_since),
        SQL_NUMBER(details.queue.not_before),
        SQL_NUMBER(details.lent_cores),
        SQL_NUMBER(details.lent_gpus),
    };
    struct sql_value *next = values + NUMBERS;
    g_autoptr(GPtrArray) packed = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *next++ = SQL_TEXT(G_STRUCT_MEMBER(char *, &details, texts[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) {
        *next = table_pack(G_STRUCT_MEMBER(GArray *, &details, arrays[i].offset));
        g_ptr_array_add(packed, (void *)next++->blob);
    }
    struct sql_query query = {
        .text = "INSERT INTO detail (serial, " DETAIL_COLUMNS ") VALUES (?1, " DETAIL_VALUES ")"
                " ON CONFLICT (serial) DO UPDATE SET (" DETAIL_COLUMNS ") = (" DETAIL_VALUES ")",
        .values = values,
        .count = G_N_ELEMENTS(values)};
    return sql_write(store, query, failure) &&
           (!details.yarn.user || write_yarn_deadline(store, terms, failure));
}
