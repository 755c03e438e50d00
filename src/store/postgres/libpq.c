#include "store/postgres/libpq.h"

#include "sonames.h"

struct libpq pq;

bool libpq_load(struct failure *failure)
{
    static const struct dynlib_function functions[] = {
        LIBPQ_FUNCTIONS(DYNLIB_FUNCTION){NULL, NULL}};
    return dynlib_load(LIBPQ_SONAME, functions, failure);
}
