#include "server/http/libgnutls.h"

#include "sonames.h"

struct libgnutls gnutls;

bool libgnutls_load(struct failure *failure)
{
    static const struct dynlib_function functions[] = {
        LIBGNUTLS_FUNCTIONS(DYNLIB_FUNCTION){NULL, NULL}};
    return dynlib_load(GNUTLS_SONAME, functions, failure);
}
