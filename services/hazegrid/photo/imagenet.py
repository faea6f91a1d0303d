"""Groups of ImageNet's classes, by the numbers that its 2012 challenge gave them.

ImageNet has no class for a skyline. A network takes one for a landscape, for a building, or for a
ship, train or aircraft with sky behind it.
"""

CLASSES = 1000

_LANDSCAPES = (958, 970, 972, 974, 975, 976, 977, 978, 979, 980, 984)
_BUILDINGS = (
    425, 442, 449, 483, 497, 498, 500, 538, 580, 634, 660, 663, 668, 672, 698, 727, 743, 832, 853,
    858, 915,
)  # fmt: skip
_STRUCTURES = (  # such as bridges, towers, masts, monuments, fences and street signs
    437, 460, 489, 517, 525, 536, 540, 557, 562, 646, 649, 682, 703, 716, 718, 733, 755, 807, 821,
    825, 839, 863, 873, 888, 900, 912, 919, 920,
)  # fmt: skip
_SHIPS = (403, 472, 484, 510, 554, 576, 625, 628, 724, 780, 814, 833, 871, 913, 914)
_AIRCRAFT = (404, 405, 417, 657, 701, 744, 812, 895, 908)
_TRAINS_AND_TRAFFIC = (
    407, 408, 436, 466, 468, 547, 555, 565, 569, 595, 609, 612, 654, 656, 670, 675, 705, 717, 734,
    757, 779, 803, 820, 829, 856, 864, 866, 867, 874,
)  # fmt: skip
OUTDOORS = [*_LANDSCAPES, *_BUILDINGS, *_STRUCTURES, *_SHIPS, *_AIRCRAFT, *_TRAINS_AND_TRAFFIC]

# These two only choose the words of a refusal.
ROOMS = [  # furniture, fittings and shops
    423, 424, 431, 435, 453, 454, 493, 495, 516, 520, 526, 532, 534, 548, 553, 556, 564, 582, 598,
    619, 624, 648, 651, 669, 729, 736, 750, 753, 760, 762, 765, 789, 794, 799, 827, 831, 846, 851,
    854, 861, 876, 894, 896, 897, 905,
]  # fmt: skip
SCREENS = [530, 549, 664, 782, 916, 917, 918, 921, 922]  # displays, web sites and printed pages
