/* Shorthands for the files that declare operations. */
#ifndef EARMARK_API_DECLARE_H
#define EARMARK_API_DECLARE_H

#include "api/operations.h"

#define FIELD(member, type, ...) FIELD_OF(struct args, member, FIELD_##type, __VA_ARGS__)

/* A field that is read into one family's part of struct args. */
#define FIELD_IN(family, member, field_type, ...)                                                  \
    {                                                                                              \
        .name = #member, .type = FIELD_##field_type,                                               \
        .offset = offsetof(struct args, family.member), .help = __VA_ARGS__                        \
    }

#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define REQUIRED .required = true

#define IF_REVISION                                                                                \
    FIELD(if_revision, COUNT, "refuse it unless the promise still has this revision",              \
          .most = INT64_MAX)

#endif
