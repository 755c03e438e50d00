/* The lists of who may lease in a reservation. In each, a leading '-' denies a name. */
#ifndef EARMARK_MODEL_ACCESS_H
#define EARMARK_MODEL_ACCESS_H

enum access_list {
    LIST_USERS,
    LIST_GROUPS,
    LIST_ACCOUNTS,
    ACCESS_LISTS,
};

/* What each is called in a request, a reply and a follower's hold. */
static const char *const access_keys[ACCESS_LISTS] = {"users", "groups", "accounts"};

#endif
