#include "base/failure.h"

void failure_set(struct failure *failure, enum failure_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->code = code;
}

void failure_locate(struct failure *failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *where = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *what = g_strdup(failure->message);
    failure_set(failure, failure->code, "%s: %s", where, what);
}

const char *failure_code_name(enum failure_code code)
{
    static const char *const names[] = {
        [FAILURE_NONE] = "none",       [FAILURE_REFUSED] = "refused",
        [FAILURE_INVALID] = "invalid", [FAILURE_NOT_FOUND] = "not_found",
        [FAILURE_DENIED] = "denied",   [FAILURE_UNAVAILABLE] = "unavailable",
    };
    return names[code];
}
