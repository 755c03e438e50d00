#include "server/http/libmhd.h"

#include "sonames.h"

struct libmhd mhd;

bool libmhd_load(struct failure *failure)
{
    static const struct dynlib_function functions[] = {
        LIBMHD_FUNCTIONS(DYNLIB_FUNCTION){NULL, NULL}};
    return dynlib_load(LIBMICROHTTPD_SONAME, functions, failure);
}
