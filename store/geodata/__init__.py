"""The registers beside the address register: areas, parcels, places and buildings.

`tables` declares what is stored, `index` keeps a spatial index of it, `shapes` searches that index,
and `views` joins it all to addresses.
"""
