/* The functions of libcurl that earmark calls. */
#ifndef EARMARK_CLIENT_LIBCURL_H
#define EARMARK_CLIENT_LIBCURL_H

#include <curl/curl.h>

#include "base/dynlib.h"

#define LIBCURL_FUNCTIONS(X)                                                                       \
    X(libcurl, curl_, easy_cleanup)                                                                \
    X(libcurl, curl_, easy_getinfo)                                                                \
    X(libcurl, curl_, easy_header)                                                                 \
    X(libcurl, curl_, easy_init)                                                                   \
    X(libcurl, curl_, easy_perform)                                                                \
    X(libcurl, curl_, easy_setopt)                                                                 \
    X(libcurl, curl_, easy_strerror)                                                               \
    X(libcurl, curl_, slist_append)                                                                \
    X(libcurl, curl_, slist_free_all)

/* Empty until libcurl_load() has succeeded. */
extern struct libcurl {
    LIBCURL_FUNCTIONS(DYNLIB_MEMBER)
} libcurl;

bool libcurl_load(struct failure *failure);

#endif
