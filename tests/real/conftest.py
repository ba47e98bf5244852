from support.live_night import arm as arm
