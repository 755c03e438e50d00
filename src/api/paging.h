/* Long lists in pages. A cursor holds the sort key of the last item given, so what is added or
 * removed between pages makes no other item come twice or not at all. */
#ifndef EARMARK_API_PAGING_H
#define EARMARK_API_PAGING_H

#include "api/call.h"

#define MAX_PAGE 100000

#define PAGE_FIELDS                                                                                \
    FIELD_IN(server, limit, COUNT, "give only so many, and a `next_cursor` if there are more",     \
             .least = 1, .most = MAX_PAGE),                                                        \
        FIELD_IN(server, cursor, TEXT, "go on from the page that had this `next_cursor`")

/* Sets `*key` to the request's cursor, or leaves it NULL if there is none. A key is a list whose
 * items have these types, 'i' or 's'. The caller drops it. */
bool page_read_cursor(struct call *call, const struct args *args, const char *types, json_t **key);

/* If the request has a limit, sets `next_cursor`. Takes over the key, which is NULL at the end. */
void page_put_cursor(json_t *reply, const struct args *args, json_t *key);

/* Cuts the reply's whole list down to the page. It is sorted by these NULL-terminated members,
 * which are texts. */
bool page_cut(struct call *call, const struct args *args, json_t *reply, const char *list,
              const char *const *members);

#endif
