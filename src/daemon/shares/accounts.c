/* A look-up of a user or group may go over the network, so each is made once between reloads. */
#include "daemon/shares/accounts.h"

#include <grp.h>
#include <math.h>
#include <pwd.h>
#include <sys/resource.h>

#include "util/error.h"

#define NO_ID ((id_t)-1)
/* A running job takes three descriptors, and one user's jobs get well under half of all. */
#define DESCRIPTORS_PER_JOB 8

static const ConfigSection BUILT_IN = {
    .weight = 1,
    .max_gpus = CONFIG_UNLIMITED,
    .max_running = 1000,
    .max_queued = 200000,
    .max_connections = 1000,
    .default_time_s = INFINITY,
    .max_time_s = INFINITY,
    .share_gpus.count = CONFIG_UNLIMITED,
};

struct Accounts {
    const Config *config;
    GHashTable *by_uid; /* Account */
    GArray *ids;        /* id_t: the user or group of each of the config's sections */
    id_t admin_gid;
    bool has_group_sections;
    unsigned most_running; /* that the daemon's descriptors allow */
};

static id_t find_id(SectionKind kind, const char *name)
{
    const struct passwd *user = kind == SECTION_USER ? getpwnam(name) : NULL;
    const struct group *group = kind == SECTION_GROUP ? getgrnam(name) : NULL;
    guint64 number = 0;

    if (user || group)
        return user ? user->pw_uid : group->gr_gid;
    return g_ascii_string_to_unsigned(name, 10, 0, NO_ID, &number, NULL) ? (id_t)number : NO_ID;
}

static GArray *groups_of(const Account *account)
{
    const struct passwd *user = account->is_listed ? getpwuid(account->uid) : NULL;
    int count = 64;

    if (!user)
        return g_array_ref(account->seen_groups);

    GArray *groups = g_array_new(FALSE, TRUE, sizeof(gid_t));
    g_autofree char *name = g_strdup(user->pw_name);
    gid_t primary = user->pw_gid;
    do
        g_array_set_size(groups, (unsigned)count);
    while (getgrouplist(name, primary, (gid_t *)groups->data, &count) < 0 &&
           (unsigned)count > groups->len);
    return g_array_set_size(groups, (unsigned)count);
}

static bool applies(SectionKind kind, id_t id, uid_t uid, const GArray *groups)
{
    if (kind != SECTION_GROUP)
        return kind == SECTION_DEFAULT || id == uid;
    for (unsigned i = 0; groups && i < groups->len; i++) {
        if (g_array_index(groups, gid_t, i) == id)
            return true;
    }
    return false;
}

static int either(int value, int fallback)
{
    return value == CONFIG_UNSET ? fallback : value;
}

static void fill_gaps(ConfigSection *terms, const ConfigSection *from)
{
    terms->weight = terms->weight > 0 ? terms->weight : from->weight;
    terms->max_gpus = either(terms->max_gpus, from->max_gpus);
    terms->max_running = either(terms->max_running, from->max_running);
    terms->max_queued = either(terms->max_queued, from->max_queued);
    terms->max_connections = either(terms->max_connections, from->max_connections);
    terms->default_time_s =
        terms->default_time_s > 0 ? terms->default_time_s : from->default_time_s;
    terms->max_time_s = terms->max_time_s > 0 ? terms->max_time_s : from->max_time_s;
    if (terms->share_gpus.count == 0 && terms->share_gpus.fraction == 0)
        terms->share_gpus = from->share_gpus;
}

static void settle(const Accounts *accounts, Account *account)
{
    const GPtrArray *sections = accounts->config->sections;
    g_autoptr(GArray) groups = accounts->has_group_sections ? groups_of(account) : NULL;
    ConfigSection terms = {
        .max_gpus = CONFIG_UNSET,
        .max_running = CONFIG_UNSET,
        .max_queued = CONFIG_UNSET,
        .max_connections = CONFIG_UNSET,
    };

    for (SectionKind kind = SECTION_USER; kind <= SECTION_DEFAULT; kind++) {
        for (unsigned i = 0; i < sections->len; i++) {
            const ConfigSection *section = sections->pdata[i];

            if (section->kind == kind &&
                applies(kind, g_array_index(accounts->ids, id_t, i), account->uid, groups))
                fill_gaps(&terms, section);
        }
    }
    fill_gaps(&terms, &BUILT_IN);
    account->weight = terms.weight;
    account->max_gpus = (unsigned)terms.max_gpus;
    account->max_running = MIN((unsigned)terms.max_running, accounts->most_running);
    account->max_queued = (unsigned)terms.max_queued;
    account->max_connections = (unsigned)terms.max_connections;
    account->default_time_s = terms.default_time_s;
    account->max_time_s = terms.max_time_s;
    account->share_gpus = terms.share_gpus;
}

static void look_up(const Accounts *accounts, Account *account)
{
    account->is_listed = getpwuid(account->uid) != NULL;
    settle(accounts, account);
}

static void account_free(void *data)
{
    Account *account = data;

    g_array_unref(account->seen_groups);
    g_free(account);
}

Accounts *accounts_new(const Config *config)
{
    Accounts *accounts = g_new(Accounts, 1);
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &files);
    *accounts = (Accounts){
        .config = config,
        .by_uid = g_hash_table_new_full(NULL, NULL, NULL, account_free),
        .ids = g_array_new(FALSE, FALSE, sizeof(id_t)),
        .admin_gid = NO_ID,
        .most_running = (unsigned)MIN(files.rlim_cur / DESCRIPTORS_PER_JOB, CONFIG_UNLIMITED),
    };
    return accounts;
}

void accounts_free(Accounts *accounts)
{
    g_hash_table_unref(accounts->by_uid);
    g_array_unref(accounts->ids);
    g_free(accounts);
}

bool accounts_check(const Config *config, GError **error)
{
    if (config->admin_group && find_id(SECTION_GROUP, config->admin_group) == NO_ID)
        return fail(error, ERROR_USAGE,
                    "admin_group: there is no group '%s'; make it with groupadd",
                    config->admin_group);
    return true;
}

void accounts_update(Accounts *accounts, GPtrArray *notes)
{
    const Config *config = accounts->config;
    GHashTableIter each;
    void *account = NULL;

    accounts->admin_gid = config->admin_group ? find_id(SECTION_GROUP, config->admin_group) : NO_ID;
    accounts->has_group_sections = false;
    g_array_set_size(accounts->ids, 0);
    for (unsigned i = 0; i < config->sections->len; i++) {
        const ConfigSection *section = config->sections->pdata[i];
        id_t id = find_id(section->kind, section->name);

        g_array_append_val(accounts->ids, id);
        accounts->has_group_sections |= section->kind == SECTION_GROUP;
        /* No error, or deleting a user's account would keep the daemon from starting. */
        if (id == NO_ID && section->kind != SECTION_DEFAULT)
            g_ptr_array_add(
                notes,
                g_strdup_printf("line %u: there is no %s '%s', so that section is not used",
                                section->line, section->kind == SECTION_USER ? "user" : "group",
                                section->name));
    }
    g_hash_table_iter_init(&each, accounts->by_uid);
    while (g_hash_table_iter_next(&each, NULL, &account))
        look_up(accounts, account);
}

static Account *find_account(Accounts *accounts, uid_t uid)
{
    Account *account = g_hash_table_lookup(accounts->by_uid, GUINT_TO_POINTER(uid));

    if (!account) {
        account = g_new0(Account, 1);
        account->uid = uid;
        account->seen_groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
        look_up(accounts, account);
        g_hash_table_insert(accounts->by_uid, GUINT_TO_POINTER(uid), account);
    }
    return account;
}

const Account *accounts_of(Accounts *accounts, uid_t uid)
{
    return find_account(accounts, uid);
}

void accounts_note_groups(Accounts *accounts, uid_t uid, gid_t gid, const GArray *others)
{
    Account *account = find_account(accounts, uid);

    if (account->is_listed)
        return;
    g_array_set_size(account->seen_groups, 0);
    g_array_append_val(account->seen_groups, gid);
    g_array_append_vals(account->seen_groups, others->data, others->len);
    settle(accounts, account);
}

bool accounts_admin_group(const Accounts *accounts, gid_t *gid)
{
    *gid = accounts->admin_gid;
    return accounts->admin_gid != NO_ID;
}
