/* The engine's conflicts, against the times at which the rows can't all be kept. */
#include "base/sorted.h"
#include "place/conflicts.h"
#include "verify/audit.h"

bool trouble_is_known(struct pool_audit *audit, int64_t start, int64_t end, bool throughout)
{
    g_array_append_vals(audit->troubles, &(struct range){start, end, 1}, 1);
    guint index = FIRST_ABOVE(struct conflict, end, audit->conflicts, start);
    if (index == audit->conflicts->len)
        return false;
    const struct conflict *conflict = &g_array_index(audit->conflicts, struct conflict, index);
    return throughout ? conflict->start <= start && conflict->end >= end : conflict->start < end;
}

void check_troubles(struct pool_audit *audit)
{
    ranges_tidy(audit->troubles);
    FOR_EACH (const struct conflict, conflict, audit->conflicts) {
        g_autoptr(GArray) found = ranges_between(audit->troubles, conflict->start, conflict->end);
        if (found->len == 0)
            findings_add(audit->findings, TOPIC_CONFLICTS, audit_subject(audit),
                         "'conflicts' reports one from %s until %s, but by the rows all fits then",
                         audit_when(audit, conflict->start).text,
                         audit_when(audit, conflict->end).text);
    }
    if (audit->troubles->len > 0 &&
        !history_of_pool(audit->history, audit->pool->name)->may_be_short)
        findings_add(
            audit->findings, TOPIC_CONFLICTS, audit_subject(audit),
            "its promises can't all be kept on %s, though the log has no force, outage or other "
            "cause for that",
            audit_when(audit, g_array_index(audit->troubles, struct range, 0).first).text);
}
