#include "verify/findings.h"

#include "base/instant.h"
#include "verify/audit.h"

enum {
    MOST_LISTED = 100 /* of each topic */
};

const char *const topic_names[] = {
    [TOPIC_DATABASE] = "database",   [TOPIC_ROWS] = "rows",     [TOPIC_LOG] = "log",
    [TOPIC_METER] = "meter",         [TOPIC_ENGINE] = "engine", [TOPIC_CONFLICTS] = "conflicts",
    [TOPIC_NODES] = "nodes",         [TOPIC_CORES] = "cores",   [TOPIC_SERIES] = "series",
    [TOPIC_CONTRACTS] = "contracts", [TOPIC_TIERS] = "tiers",   [TOPIC_LIMITS] = "limits",
    [TOPIC_WAITING] = "waiting",     [TOPIC_LOANS] = "loans",
};

static void clear_disagreement(void *item)
{
    struct disagreement *disagreement = item;
    g_free(disagreement->pool);
    g_free(disagreement->id);
    g_free(disagreement->message);
}

void findings_init(struct findings *findings, GTimeZone *zone)
{
    *findings = (struct findings){
        .disagreements = g_array_new(FALSE, FALSE, sizeof(struct disagreement)), .zone = zone};
    g_array_set_clear_func(findings->disagreements, clear_disagreement);
}

void findings_clear(struct findings *findings)
{
    g_array_unref(findings->disagreements);
}

static char *printable(const char *text)
{
    return text ? text_printable(text) : NULL;
}

G_GNUC_PRINTF(4, 0)
static void add(struct findings *findings, enum topic topic, struct subject subject,
                const char *format, va_list values)
{
    if (++findings->found[topic] > MOST_LISTED)
        return;
    g_autofree char *message = g_strdup_vprintf(format, values);
    struct disagreement disagreement = {topic, printable(subject.pool), printable(subject.id),
                                        printable(message)};
    g_array_append_val(findings->disagreements, disagreement);
}

void findings_add(struct findings *findings, enum topic topic, struct subject subject,
                  const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(findings, topic, subject, format, values);
    va_end(values);
}

void findings_add_about(struct findings *findings, enum topic topic, const struct promise_row *row,
                        const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(findings, topic, (struct subject){row->pool, known_id(row).text}, format, values);
    va_end(values);
}

struct promise_id known_id(const struct promise_row *row)
{
    struct promise_id id;
    const char *contract = terms_details(&row->terms)->parent;
    if (contract)
        g_strlcpy(id.text, contract, sizeof id.text);
    else
        g_snprintf(id.text, sizeof id.text, "%s/%s", row->project ? row->project : "",
                   row->name ? row->name : "");
    return id;
}

struct short_text findings_when(const struct findings *findings, int64_t time)
{
    return (time >= 0 && time <= MAX_TIME) || time == NEVER ? instant_spoken(time, findings->zone)
                                                            : short_text_of("%" PRId64, time);
}

struct short_text nodes_short_text(const struct pool_audit *audit, int64_t first, int64_t stop)
{
    const struct node_names *node_names = audit->pool->node_names;
    g_autoptr(GArray) nodes = ranges_of(first, stop, 1);
    if (node_names)
        ranges_keep(nodes, node_names_present(node_names));
    if (!node_names || ranges_total(nodes) < stop - first)
        return short_text_of("node number %" PRId64, first);
    g_autofree char *hosts = node_names_hostlist(node_names, nodes);
    return short_text_of("%s", hosts);
}

char *ids_at(const GArray *loads, int64_t instant)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const struct held_amount, load, loads)
        if (load->start <= instant && instant < load->end && ids->len < MAX_BLOCKERS_NAMED)
            g_ptr_array_add(ids, g_strdup(known_id(load->row).text));
    text_sort(ids);
    g_ptr_array_add(ids, NULL);
    return g_strjoinv(", ", (char **)ids->pdata);
}
