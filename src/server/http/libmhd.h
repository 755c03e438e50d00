/* The functions of libmicrohttpd that earmark calls. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_LIBMHD_H
#define EARMARK_SERVER_HTTP_LIBMHD_H

#include <microhttpd.h>

#include "base/dynlib.h"

#define LIBMHD_FUNCTIONS(X)                                                                        \
    X(mhd, MHD_, add_connection)                                                                   \
    X(mhd, MHD_, add_response_header)                                                              \
    X(mhd, MHD_, create_response_from_buffer)                                                      \
    X(mhd, MHD_, destroy_response)                                                                 \
    X(mhd, MHD_, get_connection_info)                                                              \
    X(mhd, MHD_, get_connection_values)                                                            \
    X(mhd, MHD_, get_connection_values_n)                                                          \
    X(mhd, MHD_, get_response_header)                                                              \
    X(mhd, MHD_, lookup_connection_value)                                                          \
    X(mhd, MHD_, queue_response)                                                                   \
    X(mhd, MHD_, resume_connection)                                                                \
    X(mhd, MHD_, start_daemon)                                                                     \
    X(mhd, MHD_, stop_daemon)                                                                      \
    X(mhd, MHD_, suspend_connection)

/* Empty until libmhd_load() has succeeded. */
extern struct libmhd {
    LIBMHD_FUNCTIONS(DYNLIB_MEMBER)
} mhd;

bool libmhd_load(struct failure *failure);

#endif
