/* The one error convention: a function returns false or NULL and fills the caller's failure. */
#ifndef EARMARK_BASE_FAILURE_H
#define EARMARK_BASE_FAILURE_H

#include <glib.h>
#include <stdbool.h>

enum failure_code {
    FAILURE_NONE,
    FAILURE_REFUSED,
    FAILURE_INVALID,
    FAILURE_NOT_FOUND,
    FAILURE_DENIED,
    FAILURE_UNAVAILABLE,
};

struct failure {
    enum failure_code code;
    char message[2048];
};

void failure_set(struct failure *failure, enum failure_code code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Puts "<where>: " in front of the message, to say which field, item or line failed. */
void failure_locate(struct failure *failure, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The code as replies spell it, such as "not_found". */
const char *failure_code_name(enum failure_code code);

/* These are false, for `return failed(...)`. */
#define failed(...) (failure_set(__VA_ARGS__), false)
#define invalid(failure, ...) failed(failure, FAILURE_INVALID, __VA_ARGS__)
#define failed_in(...) (failure_locate(__VA_ARGS__), false)

#endif
