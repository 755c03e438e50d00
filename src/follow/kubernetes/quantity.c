#include "follow/kubernetes/quantity.h"

#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 wide;

#define SATURATED (INT64_C(1) << 50)
#define MOST_DIGITS ((wide)1000000000000000000)
#define MEBIBYTE (INT64_C(1) << 20)

static const char *const gpu_names[] = {"nvidia.com/gpu", "amd.com/gpu"};

/* digits x 10^tens x 2^twos */
struct scaled_number {
    wide digits;
    long tens;
    int twos;
};

static bool read_suffix(const char *text, struct scaled_number *number)
{
    static const char decimal[] = "num kMGTPE";
    static const char binary[] = "KMGTPE";
    char *end = NULL;
    if (!*text)
        return true;
    if (!text[1] && strchr(decimal, *text)) {
        number->tens += 3 * (strchr(decimal, *text) - decimal - 3);
        return true;
    }
    if (g_str_equal(text + 1, "i") && strchr(binary, *text)) {
        number->twos = 10 * (int)(strchr(binary, *text) - binary + 1);
        return true;
    }
    long exponent = strtol(text + 1, &end, 10);
    number->tens += CLAMP(exponent, -1000, 1000);
    return (*text == 'e' || *text == 'E') && end > text + 1 && !*end;
}

static bool read_number(const char *text, struct scaled_number *number)
{
    bool is_fraction = false;
    bool has_more = false;
    for (text += *text == '+'; g_ascii_isdigit(*text) || (*text == '.' && !is_fraction); text++) {
        if (*text == '.') {
            is_fraction = true;
        } else if (number->digits < MOST_DIGITS) {
            number->digits = number->digits * 10 + (unsigned)(*text - '0');
            number->tens -= is_fraction;
        } else {
            has_more |= *text != '0';
            number->tens += !is_fraction;
        }
    }
    number->digits += has_more;
    return read_suffix(text, number);
}

/* The quantity times 10^tens, rounded up. */
static int64_t scaled(const char *text, int tens)
{
    struct scaled_number number = {0, tens, 0};
    if (!text || !read_number(text, &number))
        return 0;
    wide value = number.digits << number.twos;
    for (; number.tens > 0 && value < SATURATED; number.tens--)
        value *= 10;
    for (; number.tens < 0 && value > 1; number.tens++)
        value = (value + 9) / 10;
    return value < SATURATED ? (int64_t)value : SATURATED;
}

int64_t quantity_in_thousandths(const char *text)
{
    return scaled(text, 3);
}

int64_t quantity_in_units(const char *text)
{
    return scaled(text, 0);
}

static struct kube_amounts amounts_in(const json_t *list, int64_t spare_bytes)
{
    struct kube_amounts amounts = {{
        [KUBE_MILLICORES] = quantity_in_thousandths(text_of(list, "cpu")),
        [KUBE_MEBIBYTES] = (quantity_in_units(text_of(list, "memory")) + spare_bytes) / MEBIBYTE,
    }};
    for (size_t i = 0; i < G_N_ELEMENTS(gpu_names); i++)
        amounts.of[KUBE_GPUS] += quantity_in_units(text_of(list, gpu_names[i]));
    return amounts;
}

struct kube_amounts amounts_requested(const json_t *requests)
{
    return amounts_in(requests, MEBIBYTE - 1);
}

struct kube_amounts amounts_offered(const json_t *capacity)
{
    return amounts_in(capacity, 0);
}

struct kube_amounts amounts_plus(struct kube_amounts a, struct kube_amounts b)
{
    for (int r = 0; r < KUBE_RESOURCES; r++)
        a.of[r] = MIN(a.of[r] + b.of[r], SATURATED);
    return a;
}

struct kube_amounts amounts_beyond(struct kube_amounts a, struct kube_amounts b)
{
    for (int r = 0; r < KUBE_RESOURCES; r++)
        a.of[r] = MAX(a.of[r] - b.of[r], 0);
    return a;
}

struct kube_amounts amounts_larger(struct kube_amounts a, struct kube_amounts b)
{
    for (int r = 0; r < KUBE_RESOURCES; r++)
        a.of[r] = MAX(a.of[r], b.of[r]);
    return a;
}

bool amounts_fit(struct kube_amounts a, struct kube_amounts room)
{
    for (int r = 0; r < KUBE_RESOURCES; r++)
        if (a.of[r] > room.of[r])
            return false;
    return true;
}
