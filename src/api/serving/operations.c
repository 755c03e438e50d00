/* The operations for tokens and the feed of changes. */
#include "api/declare.h"
#include "api/handlers.h"
#include "api/paging.h"

const struct operation server_operations[] = {
    {
        .name = "token.add",
        .summary = "Make a token that proves to a server who is asking",
        .example = "token add alice --label laptop --duration 90d",
        .arguments = {"user"},
        .fields = FIELDS(
            FIELD(user, LABEL, "whom it stands for", REQUIRED),
            FIELD_IN(server, admin, FLAG, "give it an admin's rights"),
            FIELD_IN(server, label, LABEL, "a note of what it is for"),
            FIELD_IN(server, expires, END, "when it stops working, or 'never' (default: in 365d)"),
            FIELD(duration, DURATION, "how long it works, in place of that")),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .alone = true,
        .locked = true,
        .run = run_token_add,
    },
    {
        .name = "token.list",
        .summary = "List tokens: an admin anyone's, and a user their own",
        .example = "token list",
        .arguments = {"user"},
        .fields = FIELDS(FIELD(user, LABEL, "only this user's"),
                         FIELD(all, FLAG, "expired and revoked ones too"), PAGE_FIELDS),
        .scans = true,
        .run = run_token_list,
    },
    {
        .name = "token.revoke",
        .summary = "Stop a token from working, or all of a user's",
        .example = "token revoke --user alice",
        .arguments = {"token_id"},
        .fields = FIELDS(FIELD_IN(server, token_id, LABEL, "as 'token list' shows it"),
                         FIELD(user, LABEL, "all of this user's")),
        .access = ACCESS_WRITE,
        .alone = true,
        .locked = true,
        .run = run_token_revoke,
    },
    {
        .name = "whoami",
        .summary = "Show who you are taken for, and your projects",
        .example = "whoami",
        .fields = (const struct field[]){{0}},
        .run = run_whoami,
    },
    {
        .name = "feed",
        .summary = "Get the changes after a sequence number, or wait for some",
        .example = "feed --after 0 --limit 20",
        .arguments = {"pool"},
        .fields = FIELDS(
            FIELD(pool, NAME, "only changes in this pool"),
            FIELD(project, NAME, "only this project's"),
            FIELD(after, COUNT, "the `seq` of the last reply (default: only say where the end is)",
                  .most = INT64_MAX / 2),
            FIELD_IN(server, limit, COUNT, "the most entries to give (default: 1000)", .least = 1,
                     .most = MAX_PAGE),
            FIELD_IN(server, wait, DURATION, "if there are none, wait up to so long, at most 5m")),
        .alone = true,
        .run = run_feed,
    },
    {0},
};
