"""Behaviour labels of the default model. A custom model may have more."""

RAISING_HAND = "raising_hand"
USING_PHONE = "using_phone"
SLEEPING = "sleeping"
STANDING = "standing"
OTHER = "other"

LABELS = (RAISING_HAND, USING_PHONE, SLEEPING, STANDING, OTHER)
