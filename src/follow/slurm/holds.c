/* Reading Slurm's reservations. */
#include <string.h>

#include "count/calendar.h"
#include "follow/names.h"
#include "follow/slurm/slurm.h"

static json_t *read_access(const char *line)
{
    static const char *const keys[ACCESS_LISTS] = {"Users", "Groups", "Accounts"};
    json_t *access = json_object();
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        g_autofree char *value = slurm_value(line, keys[list]);
        g_auto(GStrv) items = g_strsplit(value ? value : "", ",", 0);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (char **item = items; *item; item++)
            g_ptr_array_add(names, *item);
        access_put(access, list, names);
    }
    return access;
}

static void read_core_ids(const struct cluster *cluster, const char *line, GArray *core_ids)
{
    for (const char *at = line; (at = strstr(at + 1, " NodeName="));) {
        g_autofree char *name = slurm_value(at, "NodeName");
        g_autofree char *ids = slurm_value(at, "CoreIDs");
        int64_t node = name ? cluster_number(cluster, name) : -1;
        if (node >= 0 && ids)
            slurm_add_ids(core_ids, ids, node, 1);
    }
    ranges_tidy(core_ids);
    ranges_level(core_ids, 1);
}

/* CoreCnt is always right. CoreIDs comes late, and can leave cores out. */
static void count_cores(const struct slurm *slurm, struct hold *hold, int64_t total)
{
    g_autoptr(GArray) listed = cores_of_ids(hold->core_ids);
    if (ranges_total(listed) == total) {
        hold_set_cores(hold, g_steal_pointer(&listed));
        return;
    }
    GArray *made = g_hash_table_lookup(slurm->made, hold->name);
    g_autoptr(GArray) nodes = g_array_copy(hold->cores);
    g_autoptr(GArray) made_on = made ? g_array_copy(made) : ranges_new();
    ranges_level(nodes, 1);
    ranges_level(made_on, 1);
    bool known = made && ranges_total(made) == total && ranges_equal(nodes, made_on);
    hold->estimated = !known && ranges_total(nodes) > 1;
    hold_set_cores(hold, known ? g_array_copy(made) : cores_spread(hold->cores, total));
}

/* Slurm tells only the total. A node whose cores are all in it has all its GPUs there, and the rest
 * go by the cores, which is exact for slots that are alike. */
static void count_gpus(const struct cluster *cluster, struct hold *hold, const char *line)
{
    g_autofree char *tres = slurm_value(line, "TRES");
    int64_t total = 0;
    int64_t typed = 0;
    g_auto(GStrv) items = g_strsplit(tres ? tres : "", ",", 0);
    for (char **item = items; *item; item++) {
        int64_t count = strchr(*item, '=') ? MAX(0, slurm_number(strchr(*item, '=') + 1)) : 0;
        total += g_str_has_prefix(*item, "gres/gpu=") ? count : 0;
        typed += g_str_has_prefix(*item, "gres/gpu:") ? count : 0;
    }
    total = MIN(MAX(total, typed), MAX_SLOTS);
    bool several = ranges_hull(hold->cores).stop - ranges_hull(hold->cores).first > 1;
    int64_t cores = ranges_total(hold->cores);
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (const struct range, range, hold->cores) {
            for (int64_t node = range->first; total > 0 && node < range->stop; node++) {
                struct shape shape = cluster_node(cluster, node)->shape;
                bool full = several && range->each == shape.cores;
                if (full != (pass == 0))
                    continue;
                int64_t gpus =
                    MIN(shape.gpus, full ? total : units_for(total * range->each, cores));
                if (gpus > 0)
                    g_array_append_vals(hold->gpus, &(struct range){node, node + 1, gpus}, 1);
                total -= gpus;
                cores -= range->each;
            }
        }
    }
    ranges_tidy(hold->gpus);
}

/* These would let outsiders' jobs run into it, or keep its holder's out. */
static bool has_foreign_settings(const char *line)
{
    for (const char *const *key = WORDS("MaxStartDelay", "QOS", "AllowedPartitions"); *key; key++) {
        g_autofree char *value = slurm_value(line, *key);
        if (value)
            return true;
    }
    return false;
}

static const char *rule_of(const char *const *flags)
{
    static const char *const rules[][2] = {
        {"HOURLY", "FREQ=HOURLY"},
        {"DAILY", "FREQ=DAILY"},
        {"WEEKLY", "FREQ=WEEKLY"},
        {"WEEKDAY", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"},
        {"WEEKEND", "FREQ=WEEKLY;BYDAY=SA,SU"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_strv_contains(flags, rules[i][0]))
            return rules[i][1];
    return NULL;
}

static void take_hold(struct slurm *slurm, struct cluster *cluster, struct hold *hold,
                      const char *line, const char *const *flags)
{
    int64_t total = slurm_number_at(line, "CoreCnt");
    hold->end = hold->end == SLURM_NEVER ? NEVER : hold->end;
    hold->access = read_access(line);
    hold->rule = rule_of(flags);
    for (const char *const *flag = flags; *flag; flag++)
        hold->altered |=
            text_index(*flag, WORDS("IGNORE_JOBS", "NO_HOLD_JOBS_AFTER_END", "MAINT", "OVERLAP",
                                    "SPEC_NODES", "ALL_NODES", "ANY_NODES")) < 0;
    hold->altered |=
        has_foreign_settings(line) || (g_strv_contains(flags, "ANY_NODES") && hold->cores->len > 0);
    g_autofree char *licences = slurm_value(line, "Licenses");
    g_array_unref(hold->licences);
    hold->licences = slurm_licences_in(cluster, licences);
    hold->maintenance = g_strv_contains(flags, "MAINT");
    hold->shares = g_strv_contains(flags, "OVERLAP");
    /* Of the follower's own, only those of cores have that flag, even if they have them all. */
    hold->whole = total >= ranges_total(hold->cores) &&
                  !(hold->shares && name_is_own(hold->name, slurm->backend.tag) &&
                    !name_is_stand_in(hold->name));
    if (!hold->whole) {
        read_core_ids(cluster, line, hold->core_ids);
        count_cores(slurm, hold, total);
        count_gpus(cluster, hold, line);
    }
    g_ptr_array_add(cluster->holds, hold);
}

static void read_hold(struct slurm *slurm, struct cluster *cluster, const char *line)
{
    const char *fields = strstr(line, " StartTime=");
    const char *first = strchr(line, '=') + 1;
    g_autofree char *name = g_utf8_make_valid(first, fields - first);
    g_autofree char *hosts = slurm_value(fields, "Nodes");
    g_autofree char *words = slurm_value(fields, "Flags");
    g_auto(GStrv) flags = g_strsplit(words ? words : "", ",", 0);
    g_autoptr(GArray) cores = hosts ? cluster_cores_of(cluster, hosts, NULL) : ranges_new();
    if (g_str_equal(name, slurm_scratch_name(slurm, "fence").text)) {
        ranges_level(cores, 1);
        g_clear_pointer(&slurm->fence, g_array_unref);
        slurm->fence = g_steal_pointer(&cores);
        slurm->fence_end = slurm_number_at(fields, "EndTime");
    } else if (g_str_equal(name, slurm_loan_name(slurm).text)) {
        g_clear_pointer(&slurm->loan, g_array_unref);
        slurm->loan = g_steal_pointer(&cores);
        slurm->loan_end = slurm_number_at(fields, "EndTime");
    } else if (g_str_has_prefix(name, slurm_marker_name(slurm, "").text)) {
        put_flag(slurm->markers, name_qos(name), true);
    } else if (g_str_has_prefix(name, slurm_scratch_name(slurm, "").text)) {
        g_ptr_array_add(slurm->scratch, g_steal_pointer(&name));
    } else if (!g_strv_contains((const char *const *)flags, "TIME_FLOAT")) {
        struct hold *hold = hold_create(name);
        hold->start = slurm_number_at(fields, "StartTime");
        hold->end = slurm_number_at(fields, "EndTime");
        hold_set_cores(hold, g_steal_pointer(&cores));
        take_hold(slurm, cluster, hold, fields, (const char *const *)flags);
    }
}

static gboolean is_gone(void *name, void *cores, void *cluster)
{
    (void)cores;
    return cluster_hold(cluster, name) == NULL;
}

static bool is_reservation(const char *line)
{
    const char *fields = strstr(line, " StartTime=");
    return g_str_has_prefix(line, "ReservationName=") && fields &&
           slurm_number_at(fields, "StartTime") >= 0 && slurm_number_at(fields, "EndTime") >= 0 &&
           slurm_number_at(fields, "CoreCnt") >= 0 && strstr(fields, " Accounts=");
}

/* A line for each reservation, without its comment, which comes last and may have line feeds. The
 * caller unrefs the array. */
static GPtrArray *read_lines(struct slurm *slurm, struct failure *failure)
{
    g_autofree char *text =
        slurm_read(slurm, WORDS("scontrol", "-a", "-o", "show", "reservation"), failure);
    g_autoptr(GPtrArray) lines = text ? g_ptr_array_new_with_free_func(g_free) : NULL;
    if (!text || g_str_equal(text, "No reservations in the system\n"))
        return g_steal_pointer(&lines);
    char *rest = text;
    const char *comment = NULL;
    const char *line = NULL;
    while ((line = slurm_cut(&rest, "\n")) && (comment || is_reservation(line))) {
        if (!is_reservation(line))
            continue;
        comment = strstr(strstr(line, " Accounts="), " Comment=");
        g_ptr_array_add(lines, g_strndup(line, comment ? (size_t)(comment - line) : strlen(line)));
        if (!is_reservation(lines->pdata[lines->len - 1]))
            break;
    }
    if (!line && lines->len > 0 && !*rest)
        return g_steal_pointer(&lines);
    slurm_not_understood(failure, "scontrol show reservation", line ? line : rest);
    return NULL;
}

bool slurm_observe_holds(struct slurm *slurm, struct cluster *cluster, struct failure *failure)
{
    json_object_clear(slurm->markers);
    g_autoptr(GPtrArray) lines = read_lines(slurm, failure);
    g_clear_pointer(&slurm->fence, g_array_unref);
    g_clear_pointer(&slurm->loan, g_array_unref);
    g_ptr_array_set_size(slurm->scratch, 0);
    if (!lines)
        return false;
    for (guint i = 0; i < lines->len; i++)
        read_hold(slurm, cluster, lines->pdata[i]);
    g_hash_table_foreach_remove(slurm->made, is_gone, cluster);
    return true;
}

/* Since 24.05, when too few cores are unreserved, Slurm picks those of a reservation that has the
 * flag OVERLAP, as all of the follower's reservations of cores do. */
bool slurm_read_back(struct step *step, const struct hold *hold)
{
    g_autoptr(GPtrArray) lines = read_lines(slurm_of(step), step->failure);
    if (!lines) {
        step->failure->code = FAILURE_UNAVAILABLE;
        return false;
    }
    g_autofree char *own = g_strconcat("ReservationName=", hold->name, " StartTime=", NULL);
    g_autoptr(GArray) ids = ranges_new();
    g_autoptr(GArray) others = ranges_new();
    int64_t total = 0;
    for (guint i = 0; i < lines->len; i++) {
        const char *fields = strstr(lines->pdata[i], " StartTime=");
        if (g_str_has_prefix(lines->pdata[i], own)) {
            total = slurm_number_at(fields, "CoreCnt");
            read_core_ids(step->cluster, fields, ids);
        } else if (slurm_number_at(fields, "StartTime") <
                       (hold->end == NEVER ? SLURM_NEVER : hold->end) &&
                   slurm_number_at(fields, "EndTime") > MAX(hold->start, real_now())) {
            read_core_ids(step->cluster, fields, others);
        }
    }
    g_autoptr(GArray) cores = cores_of_ids(ids);
    bool as_asked = total == ranges_total(hold->cores) &&
                    (ranges_total(cores) < total || ranges_equal(cores, hold->cores));
    return (as_asked && !ranges_meet(ids, others)) || slurm_busy(step);
}
