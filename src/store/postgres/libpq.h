/* The functions of libpq that earmark calls. Private to src/store. */
#ifndef EARMARK_STORE_POSTGRES_LIBPQ_H
#define EARMARK_STORE_POSTGRES_LIBPQ_H

#include <libpq-fe.h>

#include "base/dynlib.h"

#define LIBPQ_FUNCTIONS(X)                                                                         \
    X(pq, PQ, clear)                                                                               \
    X(pq, PQ, connectdbParams)                                                                     \
    X(pq, PQ, conninfoFree)                                                                        \
    X(pq, PQ, conninfoParse)                                                                       \
    X(pq, PQ, consumeInput)                                                                        \
    X(pq, PQ, enterPipelineMode)                                                                   \
    X(pq, PQ, errorMessage)                                                                        \
    X(pq, PQ, finish)                                                                              \
    X(pq, PQ, flush)                                                                               \
    X(pq, PQ, freemem)                                                                             \
    X(pq, PQ, ftype)                                                                               \
    X(pq, PQ, getResult)                                                                           \
    X(pq, PQ, getisnull)                                                                           \
    X(pq, PQ, getvalue)                                                                            \
    X(pq, PQ, isBusy)                                                                              \
    X(pq, PQ, ntuples)                                                                             \
    X(pq, PQ, parameterStatus)                                                                     \
    X(pq, PQ, pipelineSync)                                                                        \
    X(pq, PQ, resultErrorField)                                                                    \
    X(pq, PQ, resultStatus)                                                                        \
    X(pq, PQ, sendPrepare)                                                                         \
    X(pq, PQ, sendQueryParams)                                                                     \
    X(pq, PQ, sendQueryPrepared)                                                                   \
    X(pq, PQ, setNoticeProcessor)                                                                  \
    X(pq, PQ, setSingleRowMode)                                                                    \
    X(pq, PQ, setnonblocking)                                                                      \
    X(pq, PQ, socket)                                                                              \
    X(pq, PQ, status)                                                                              \
    X(pq, PQ, unescapeBytea)

/* Empty until libpq_load() has succeeded. */
extern struct libpq {
    LIBPQ_FUNCTIONS(DYNLIB_MEMBER)
} pq;

bool libpq_load(struct failure *failure);

#endif
