#include "client/libcurl.h"

#include "sonames.h"

struct libcurl libcurl;

bool libcurl_load(struct failure *failure)
{
    static const struct dynlib_function functions[] = {
        LIBCURL_FUNCTIONS(DYNLIB_FUNCTION){NULL, NULL}};
    return dynlib_load(LIBCURL_SONAME, functions, failure);
}
