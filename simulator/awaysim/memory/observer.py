"""The hooks through which your own code sees what happens in a night, without its journal."""

from awaysim.memory.world import World, WorldHooks


class Observer(WorldHooks):
    """Override the hooks that you need, here and in the base classes.

    Some hooks are called inside the watchdog's own calls, so they must not raise.
    """

    def began(self, world: World) -> None:
        """The night is armed, and nothing has run yet."""

    def finished(self) -> None:
        """Nothing more will happen."""
