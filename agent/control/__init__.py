"""Training and choosing policies: SAC, the warm-up, and agreement among teammates."""
