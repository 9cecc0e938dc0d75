/* Rounds of users' shares of each type. */
#include "simulate/real/real.h"

bool owed_update(Real *real, double *again_s, GError **error)
{
    return true;
}
