/* What `verify` found. */
#include <inttypes.h>

#include "cli/views/view.h"

static void say_disagreement(const json_t *disagreement)
{
    const char *pool = text_of(disagreement, "pool");
    const char *id = text_of(disagreement, "id");
    say("  %-10s %s%s%s%s%s", text_of(disagreement, "topic"), id ? id : "",
        id && pool ? " in " : "", pool ? pool : "", id || pool ? ": " : "",
        text_of(disagreement, "message"));
}

void view_verify(const struct view *view, const json_t *reply)
{
    (void)view;
    const json_t *checked = json_object_get(reply, "checked");
    int64_t found = number_of(reply, "found");
    int64_t listed = (int64_t)count_of(reply, "disagreements");
    if (found == 0) {
        announce(TONE_GOOD,
                 "All agrees:", "%s, %s (%" PRId64 " unfinished), the meter and the log.",
                 counted(number_of(checked, "pools"), "pool").text,
                 counted(number_of(checked, "promises"), "promise").text,
                 number_of(checked, "unfinished"));
        return;
    }
    announce(TONE_BAD, "Found", "%s:", counted(found, "disagreement").text);
    for (int64_t i = 0; i < listed; i++)
        say_disagreement(item_of(reply, "disagreements", (size_t)i));
    if (found > listed)
        say("  and %" PRId64 " more of those kinds.", found - listed);
    say("Nothing was changed. Keep a copy of the database; then restore a backup that passes, or "
        "release the promises that are named and book them again.");
}
