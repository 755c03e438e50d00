/* The engine's conflicts, against the times at which the rows can't all be kept. */
#include "base/sorted.h"
#include "place/conflicts.h"
#include "verify/survey.h"

bool trouble_is_known(struct pool_audit *survey, int64_t start, int64_t end, bool throughout)
{
    g_array_append_vals(survey->troubles, &(struct range){start, end, 1}, 1);
    guint index = FIRST_ABOVE(struct conflict, end, survey->conflicts, start);
    if (index == survey->conflicts->len)
        return false;
    const struct conflict *conflict = &g_array_index(survey->conflicts, struct conflict, index);
    return throughout ? conflict->start <= start && conflict->end >= end : conflict->start < end;
}

void check_troubles(struct pool_audit *survey)
{
    ranges_tidy(survey->troubles);
    FOR_EACH (const struct conflict, conflict, survey->conflicts) {
        g_autoptr(GArray) found = ranges_between(survey->troubles, conflict->start, conflict->end);
        if (found->len == 0)
            findings_add(survey->findings, TOPIC_CONFLICTS, survey_subject(survey),
                         "'conflicts' reports one from %s until %s, but by the rows all fits then",
                         survey_when(survey, conflict->start).text,
                         survey_when(survey, conflict->end).text);
    }
    if (survey->troubles->len > 0 &&
        !history_of_pool(survey->history, survey->pool->name)->may_be_short)
        findings_add(
            survey->findings, TOPIC_CONFLICTS, survey_subject(survey),
            "its promises can't all be kept on %s, though the log has no force, outage or other "
            "cause for that",
            survey_when(survey, g_array_index(survey->troubles, struct range, 0).first).text);
}
