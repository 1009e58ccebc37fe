"""From a generator's proposals to checked, novel designs."""
