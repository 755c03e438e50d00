#include "server/http/certificate.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "server/http/libgnutls.h"

struct certificate {
    const char *chain_file, *key_file;
    struct pem_pair pem;
    _Atomic(gnutls_certificate_credentials_t) credentials;
    GPtrArray *retired; /* earlier credentials, which open connections may be using */
    char *complaint;    /* the last that was logged, while the files are bad */
};

static void pem_pair_clear(struct pem_pair *pem)
{
    g_free(pem->chain);
    g_free(pem->key);
}

typedef struct pem_pair pem_pair_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pem_pair_t, pem_pair_clear)

static bool read_pem(const char *option, const char *path, const char *kind, char **text,
                     struct failure *failure)
{
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, text, NULL, &error))
        return invalid(failure, "%s: %s", option, error->message);
    return strstr(*text, short_text_of("%s-----", kind).text) ||
           invalid(failure, "%s: %s has no %s in PEM form", option, quote(path).text, kind);
}

static bool read_pair(const struct certificate *certificate, struct pem_pair *pem,
                      struct failure *failure)
{
    return read_pem("--tls-cert", certificate->chain_file, "CERTIFICATE", &pem->chain, failure) &&
           read_pem("--tls-key", certificate->key_file, "PRIVATE KEY", &pem->key, failure);
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static void free_credentials(void *credentials)
{
    gnutls.certificate_free_credentials(credentials);
}

static gnutls_certificate_credentials_t credentials_of(struct pem_pair pem, struct failure *failure)
{
    gnutls_certificate_credentials_t credentials = NULL;
    gnutls_datum_t chain = datum_of(pem.chain);
    gnutls_datum_t key = datum_of(pem.key);
    int error = gnutls.certificate_allocate_credentials(&credentials);
    if (error == 0)
        error = gnutls.certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM);
    if (error >= 0)
        return credentials;
    g_clear_pointer(&credentials, free_credentials);
    failure_set(failure, FAILURE_INVALID,
                "the key must be the certificate's own, and have no passphrase: %s",
                gnutls.strerror(error));
    return NULL;
}

static bool check_dates(gnutls_certificate_credentials_t credentials, struct failure *failure)
{
    gnutls_datum_t first;
    gnutls_x509_crt_t parsed = NULL;
    time_t now = time(NULL);
    bool current = gnutls.certificate_get_crt_raw(credentials, 0, 0, &first) == 0 &&
                   gnutls.x509_crt_init(&parsed) == 0 &&
                   gnutls.x509_crt_import(parsed, &first, GNUTLS_X509_FMT_DER) == 0 &&
                   gnutls.x509_crt_get_activation_time(parsed) <= now &&
                   now < gnutls.x509_crt_get_expiration_time(parsed);
    if (parsed)
        gnutls.x509_crt_deinit(parsed);
    return current || invalid(failure, "the new one has expired, or is not valid yet");
}

struct certificate *certificate_load(const char *chain_file, const char *key_file,
                                     struct failure *failure)
{
    struct certificate *certificate = g_new0(struct certificate, 1);
    certificate->chain_file = chain_file;
    certificate->key_file = key_file;
    certificate->retired = g_ptr_array_new_with_free_func(free_credentials);
    if (libgnutls_load(failure) && read_pair(certificate, &certificate->pem, failure))
        certificate->credentials = credentials_of(certificate->pem, failure);
    if (certificate->credentials)
        return certificate;
    certificate_destroy(certificate);
    return NULL;
}

void certificate_destroy(struct certificate *certificate)
{
    if (!certificate)
        return;
    if (certificate->credentials)
        free_credentials(certificate->credentials);
    g_ptr_array_unref(certificate->retired);
    pem_pair_clear(&certificate->pem);
    g_free(certificate->complaint);
    g_free(certificate);
}

struct pem_pair certificate_pem(const struct certificate *certificate)
{
    return certificate->pem;
}

static bool take_up(struct certificate *certificate, struct access_log *log,
                    struct failure *failure)
{
    g_auto(pem_pair_t) pem = {0};
    if (!read_pair(certificate, &pem, failure))
        return false;
    if (g_str_equal(pem.chain, certificate->pem.chain) &&
        g_str_equal(pem.key, certificate->pem.key))
        return true;
    gnutls_certificate_credentials_t credentials = credentials_of(pem, failure);
    if (!credentials || !check_dates(credentials, failure)) {
        g_clear_pointer(&credentials, free_credentials);
        return false;
    }
    g_ptr_array_add(certificate->retired, atomic_exchange(&certificate->credentials, credentials));
    pem_pair_clear(&certificate->pem);
    certificate->pem = (struct pem_pair){g_steal_pointer(&pem.chain), g_steal_pointer(&pem.key)};
    access_log_say(log, "took up the new certificate in %s", quote(certificate->chain_file).text);
    return true;
}

/* As a pipe is, which could keep a second reader waiting for ever. */
static bool is_special(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

void certificate_refresh(struct certificate *certificate, struct access_log *log)
{
    if (is_special(certificate->chain_file) || is_special(certificate->key_file))
        return;
    struct failure failure = {0};
    const char *complaint = take_up(certificate, log, &failure) ? NULL : failure.message;
    if (complaint && g_strcmp0(complaint, certificate->complaint) != 0)
        access_log_say(log, "warning: the old certificate stays in use: %s", complaint);
    g_free(certificate->complaint);
    certificate->complaint = g_strdup(complaint);
}

void certificate_present(const struct certificate *certificate, void *session)
{
    gnutls.credentials_set(session, GNUTLS_CRD_CERTIFICATE, certificate->credentials);
}
