#include "base/size.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/scan.h"

/* Takes the groups after the 1 of "1 200". A point or comma there could be a decimal mark. */
static void scan_thousands(const char **at, int64_t *count)
{
    const char *next = *at;
    int64_t group = 0;
    while ((scan_blanks(&next) || scan_one_of(&next, "'")) && scan_digits(&next, &group) == 3) {
        *count = *count < INT64_MAX / 1000 ? *count * 1000 + group : INT64_MAX;
        *at = next;
    }
}

bool count_parse(const char *text, int64_t *count, struct failure *failure)
{
    const char *at = text;
    scan_blanks(&at);
    char sign = scan_one_of(&at, "+-");
    int digits = scan_digits(&at, count);
    if (digits <= 3)
        scan_thousands(&at, count);
    int64_t fraction = 0;
    if (digits > 0 && scan_one_of(&at, ".,") && scan_digits(&at, &fraction) == 3)
        return invalid(failure,
                       "%s is ambiguous: its mark may be for decimals or for thousands, so write "
                       "only digits",
                       quote(text).text);
    if (digits == 0 || fraction != 0 || !scan_end(&at))
        return invalid(failure, "%s is not a whole number", quote(text).text);
    if (sign == '-')
        *count = -*count;
    return true;
}

bool decimal_parse(const char *text, int64_t *millionths, struct failure *failure)
{
    const char *at = text;
    int64_t whole = 0;
    int64_t fraction = 0;
    scan_blanks(&at);
    int digits = scan_digits(&at, &whole);
    if (digits <= 3)
        scan_thousands(&at, &whole);
    char mark = scan_one_of(&at, ".,");
    int places = mark ? scan_digits(&at, &fraction) : 0;
    scan_blanks(&at);
    int64_t scale = scan_one_of(&at, "%") ? MILLION / 100 : MILLION;
    scan_blanks(&at);
    if (*at || digits + places == 0)
        return invalid(failure, "%s is not a number of 0 or more, such as 0.05", quote(text).text);
    if (mark == ',' && places == 3 && whole > 0)
        return invalid(failure,
                       "%s is ambiguous: write thousands with no mark, and decimals with a point",
                       quote(text).text);
    if (whole > MAX_DECIMAL)
        return invalid(failure, "%s is more than the limit of %" PRId64, quote(text).text,
                       MAX_DECIMAL);
    *millionths = whole * scale;
    for (; places > 0 && fraction % 10 == 0; places--)
        fraction /= 10;
    for (; places > 0; places--)
        scale /= 10;
    if (scale == 0)
        return invalid(failure, "%s is finer than a millionth", quote(text).text);
    *millionths += fraction * scale;
    return true;
}

struct short_text decimal_text(int64_t millionths)
{
    struct short_text number =
        short_text_of("%" PRId64 ".%06" PRId64, millionths / MILLION, millionths % MILLION);
    size_t length = strlen(number.text);
    while (number.text[length - 1] == '0')
        length--;
    number.text[length - (number.text[length - 1] == '.')] = '\0';
    return number;
}

bool memory_parse(const char *text, int64_t *mebibytes, struct failure *failure)
{
    static const char *const units[] = {"M", "MB", "MiB", "G", "GB", "GiB", "T", "TB", "TiB", NULL};
    const char *at = text;
    struct decimal amount;
    scan_blanks(&at);
    bool has_amount = scan_decimal(&at, &amount);
    scan_blanks(&at);
    int unit = scan_word(&at, units);
    if (!has_amount || unit < 0 || !scan_end(&at))
        return invalid(failure, "%s is not an amount with a unit, such as 512M, 64G or 1.5T",
                       quote(text).text);
    *mebibytes = decimal_times(amount, INT64_C(1) << (unit / 3 * 10));
    if (*mebibytes > MAX_MEBIBYTES)
        return invalid(failure, "%s is more than the limit of %s", quote(text).text,
                       memory_text(MAX_MEBIBYTES).text);
    return true;
}

struct short_text memory_text(int64_t mebibytes)
{
    const char *unit = "MGT";
    for (; unit[1] && mebibytes > 0 && mebibytes % 1024 == 0; unit++)
        mebibytes /= 1024;
    return short_text_of("%" PRId64 "%c", mebibytes, *unit);
}
