/*
 * A credit is a tenant's deviation plus its share, less what its pinned jobs hold. For x GPUs
 * overdrawn on one type it gives up x * worth(that type) / worth(other) of another, which leaves
 * its throughput as it was owed. Creditors take part in proportion to their credit.
 */
#include "cluster/overdraft.h"

#include "allocate/job_types.h"

typedef struct {
    double credit;
    bool is_stuck;  /* the tenant has a job here that can run nowhere else */
    bool is_wanted; /* it has a job that could be sent here */
    bool was_paid;
} Account;

typedef struct {
    unsigned n_users, n_types;
    Account *accounts; /* by user and type, like the next */
    double *deviation;
} Bank;

static void open_accounts(Bank *bank, const SharesInput *input, const Shares *shares)
{
    unsigned k = input->n_types;

    for (unsigned cell = 0; cell < input->n_users * k; cell++)
        bank->accounts[cell].credit = bank->deviation[cell] + shares->owed[cell];
    for (const SharesJob *job = input->jobs; job < input->jobs + input->n_jobs; job++) {
        Account *own = &bank->accounts[job->user * k];
        bool is_pinned = job->is_pinned && job->type != SHARES_NONE, can_leave = false;

        for (unsigned type = 0; type < k; type++) {
            own[type].is_wanted |= !is_pinned && job_can_use(input, job, type);
            can_leave |= (int)type != job->type && job_can_use(input, job, type);
        }
        if (is_pinned) {
            own[job->type].credit -= job->gpus;
            own[job->type].is_stuck |= !can_leave;
        }
    }
}

static void add_credit(Bank *bank, unsigned user, unsigned type, double gpus)
{
    bank->accounts[user * bank->n_types + type].credit += gpus;
    bank->deviation[user * bank->n_types + type] += gpus;
}

static double claim_of(const Bank *bank, unsigned user, unsigned overdrawn, unsigned other)
{
    const Account *own = &bank->accounts[user * bank->n_types];

    return own[other].is_wanted ? MAX(own[overdrawn].credit, 0) : 0;
}

/* A GPU of the type @overdrawn costs @price of the @other. */
static void pay(Bank *bank, unsigned debtor, unsigned overdrawn, unsigned other, double price)
{
    const Account *own = &bank->accounts[debtor * bank->n_types];
    double gpus = MIN(-own[overdrawn].credit, own[other].credit / price), claims = 0;

    for (unsigned user = 0; gpus > 0 && user < bank->n_users; user++)
        claims += claim_of(bank, user, overdrawn, other);
    if (claims == 0)
        return;
    gpus = MIN(gpus, claims);
    for (unsigned user = 0; user < bank->n_users; user++) {
        double part = gpus * claim_of(bank, user, overdrawn, other) / claims;

        add_credit(bank, user, overdrawn, -part);
        add_credit(bank, user, other, part * price);
        bank->accounts[user * bank->n_types + other].was_paid |= part > 0;
    }
    add_credit(bank, debtor, overdrawn, gpus);
    add_credit(bank, debtor, other, -gpus * price);
}

void overdraft_settle(const SharesInput *input, const double *worth, Shares *shares,
                      double *deviation)
{
    unsigned k = input->n_types;
    g_autofree Account *accounts = g_new0(Account, input->n_users * k + 1);
    Bank bank = {input->n_users, k, accounts, deviation};

    open_accounts(&bank, input, shares);
    for (unsigned cell = 0; cell < input->n_users * k; cell++) {
        for (unsigned other = 0; accounts[cell].is_stuck && other < k; other++) {
            double others_worth = worth[cell / k * k + other];

            pay(&bank, cell / k, cell % k, other,
                worth[cell] > 0 && others_worth > 0 ? worth[cell] / others_worth : 1);
        }
    }
    for (unsigned job = 0; job < input->n_jobs; job++) {
        for (unsigned type = 0; type < k; type++) {
            if (accounts[input->jobs[job].user * k + type].was_paid)
                shares->job_owed[job * k + type] = input->jobs[job].gpus;
        }
    }
}
