#include "store/postgres/libpq.h"

#include "sonames.h"

struct libpq pq;

bool libpq_load(struct failure *failure)
{
    static const struct late_function functions[] = {LIBPQ_FUNCTIONS(LATE_FUNCTION){NULL, NULL}};
    return late_load(LIBPQ_SONAME, functions, failure);
}
