#include "server/http/libmhd.h"

#include "sonames.h"

struct libmhd mhd;

bool libmhd_load(struct failure *failure)
{
    static const struct late_function functions[] = {LIBMHD_FUNCTIONS(LATE_FUNCTION){NULL, NULL}};
    return late_load(LIBMICROHTTPD_SONAME, functions, failure);
}
