"""Makes our dialects and passes known to every xDSL tool, through an entry point."""

from xdsl.universe import Universe

from verglas.dialects import DIALECTS

UNIVERSE = Universe(all_dialects=DIALECTS)
