#include "cli/views/follow.h"

#include "cli/views/view.h"

void say_enforcement(const struct view *view, const json_t *promise)
{
    const json_t *mark = json_object_get(promise, "enforcement");
    const char *reason = text_of(mark, "reason");
    const char *name = text_of(mark, "reservation");
    if (flag_of(promise, "core_ids_unverified"))
        say_detail(json_object_get(promise, "core_ids") ? "" : "Core IDs:", "%s",
                   "unverified: the scheduler has not listed them all");
    if (!mark)
        return;
    if (flag_of(promise, "enforced"))
        say_detail("Enforced:", "yes, on %s%s%s%s%s", text_of(mark, "cluster"), name ? " as " : "",
                   name ? name : "", reason ? "; " : "", reason ? reason : "");
    else
        say_detail("Enforced:", "%s: %s",
                   has_text(mark, "state", "refused")   ? "no"
                   : has_text(mark, "state", "unknown") ? "unknown"
                                                        : "not yet",
                   reason ? reason : "no reason is given");
    if (has_text(view->request, "op", "show") && time_of(mark, "seen") != NEVER &&
        !has_text(mark, "state", "unknown"))
        say_detail("Seen:", "%s", spoken(view, mark, "seen").text);
    if (text_of(mark, "submit"))
        say_detail("To use:", "%s", text_of(mark, "submit"));
}

void view_claim(const struct view *view, const json_t *reply)
{
    say("%s follows %s until %s.", text_of(reply, "follower"), text_of(reply, "cluster"),
        spoken(view, reply, "end").text);
}

void view_follower_plan(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "promises") == 0) {
        say("There is nothing to enforce.");
        return;
    }
    struct table *table = table_create(WORDS("ID", "POOL", "START", "END", "NODES", ">CORES"));
    for (size_t i = 0; i < count_of(reply, "promises"); i++) {
        const json_t *promise = item_of(reply, "promises", i);
        for (size_t j = 0; j < count_of(promise, "pieces"); j++) {
            const json_t *piece = item_of(promise, "pieces", j);
            table_add(table, WORDS(text_of(promise, "id"), text_of(promise, "pool"),
                                   time_cell(view, piece, "start").text,
                                   time_cell(view, piece, "end").text,
                                   hosts_cell(text_of(piece, "nodes"), HOSTS_IN_CELL).text,
                                   number_cell(piece, "cores").text));
        }
    }
    table_finish(table);
}

void view_marks(const struct view *view, const json_t *reply)
{
    (void)view;
    say("Marked %s anew.", counted(number_of(reply, "changed"), "promise").text);
}

void view_pool_split(const struct view *view, const json_t *reply)
{
    (void)view;
    announce(TONE_GOOD, "Moved", "%s from %s to %s, with their promises.",
             counted(number_of(reply, "nodes"), "node").text, text_of(reply, "pool"),
             text_of(reply, "into"));
}

void view_followed_pool(const struct view *view, const json_t *reply)
{
    (void)view;
    say("Recorded what %s has told of %s.", text_of(reply, "cluster"), text_of(reply, "pool"));
}

void view_followed_members(const struct view *view, const json_t *reply)
{
    (void)view;
    say("Changed the members of %s.", counted((int64_t)count_of(reply, "changed"), "project").text);
}

void add_follower_settings(GStrvBuilder *builder, const struct view *view, const json_t *pool)
{
    const json_t *follower = json_object_get(pool, "follower");
    const json_t *scheduler = json_object_get(pool, "scheduler");
    const char *cluster = text_of(pool, "cluster");
    if (!cluster)
        return;
    if (flag_of(scheduler, "licences"))
        g_strv_builder_add(builder, "licences");
    for (size_t i = 0; i < count_of(scheduler, "partitions"); i++)
        g_strv_builder_add(
            builder,
            short_text_of("partition %s", text_of(item_of(scheduler, "partitions", i), "name"))
                .text);
    if (!flag_of(follower, "silent"))
        g_strv_builder_add(builder, short_text_of("enforced on %s", cluster).text);
    else if (time_of(follower, "seen") == NEVER)
        g_strv_builder_add(builder, short_text_of("no follower has seen %s", cluster).text);
    else
        g_strv_builder_add(builder, short_text_of("the follower of %s is silent since %s", cluster,
                                                  spoken(view, follower, "seen").text)
                                        .text);
}

void view_followed_move(const struct view *view, const json_t *reply)
{
    (void)view;
    if (text_of(reply, "on"))
        announce(TONE_GOOD, flag_of(reply, "dry_run") ? "Would move" : "Moved", "it to %s.",
                 text_of(reply, "on"));
    else
        say("It stays where it is.");
}
