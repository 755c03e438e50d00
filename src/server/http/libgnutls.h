/* The functions of GnuTLS, which is libmicrohttpd's TLS, that earmark calls. Private to src/server.
 */
#ifndef EARMARK_SERVER_HTTP_LIBGNUTLS_H
#define EARMARK_SERVER_HTTP_LIBGNUTLS_H

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

#include "base/dynlib.h"

#define LIBGNUTLS_FUNCTIONS(X)                                                                     \
    X(gnutls, gnutls_, certificate_allocate_credentials)                                           \
    X(gnutls, gnutls_, certificate_free_credentials)                                               \
    X(gnutls, gnutls_, certificate_get_crt_raw)                                                    \
    X(gnutls, gnutls_, certificate_set_x509_key_mem)                                               \
    X(gnutls, gnutls_, credentials_set)                                                            \
    X(gnutls, gnutls_, strerror)                                                                   \
    X(gnutls, gnutls_, x509_crt_deinit)                                                            \
    X(gnutls, gnutls_, x509_crt_get_activation_time)                                               \
    X(gnutls, gnutls_, x509_crt_get_expiration_time)                                               \
    X(gnutls, gnutls_, x509_crt_import)                                                            \
    X(gnutls, gnutls_, x509_crt_init)

/* Empty until libgnutls_load() has succeeded. */
extern struct libgnutls {
    LIBGNUTLS_FUNCTIONS(DYNLIB_MEMBER)
} gnutls;

bool libgnutls_load(struct failure *failure);

#endif
