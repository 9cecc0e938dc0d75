apiVersion: v2
name: fairslice
description: Enforced GPU fractions, and fair shares of mixed GPU types
version: 0.1.0
appVersion: 0.1.0
# For the webhook's matchConditions.
kubeVersion: ">= 1.28.0-0"
