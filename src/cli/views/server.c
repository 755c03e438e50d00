/* Tokens, and who is asking. */
#include "cli/views/view.h"

/* The secret stands alone on standard output, for $(earmark token add ...). */
void view_token(const struct view *view, const json_t *reply)
{
    const char *secret = text_of(reply, "token");
    if (secret)
        say("%s", secret);
    say_to(secret ? stderr : stdout, TONE_GOOD, "Added", "the token %s for %s%s, %s%s. %s",
           text_of(reply, "token_id"), text_of(reply, "user"),
           flag_of(reply, "admin") ? " as an admin" : "",
           text_of(reply, "expires") ? "until " : "for ever",
           text_of(reply, "expires") ? spoken(view, reply, "expires").text : "",
           secret ? "It is shown only this once: use it as EARMARK_TOKEN."
                  : "Its secret is shown only when it is made.");
}

void view_tokens(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "tokens") == 0) {
        say("There are no such tokens.");
        return;
    }
    struct table *table =
        table_create(WORDS("ID", "USER", "RIGHTS", "STATE", "ADDED", "EXPIRES", "LABEL"));
    for (size_t i = 0; i < count_of(reply, "tokens"); i++) {
        const json_t *token = item_of(reply, "tokens", i);
        table_add(table, WORDS(text_of(token, "token_id"), text_of(token, "user"),
                               flag_of(token, "admin") ? "admin" : "user", text_of(token, "state"),
                               time_cell(view, token, "added").text,
                               time_cell(view, token, "expires").text, text_of(token, "label")));
    }
    table_finish(table);
    say_zone(view);
}

void view_revocation(const struct view *view, const json_t *reply)
{
    (void)view;
    g_autofree char *ids = joined(reply, "revoked");
    if (*ids)
        announce(TONE_GOOD, "Revoked", "%s.", ids);
    else
        say("No such token was in force.");
}

void view_whoami(const struct view *view, const json_t *reply)
{
    (void)view;
    g_autofree char *projects = joined(reply, "projects");
    say("You are %s, %sa member of %s.", text_of(reply, "user"),
        flag_of(reply, "admin") ? "an admin, and " : "", *projects ? projects : "no project");
}
