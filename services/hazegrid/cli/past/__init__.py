"""The commands that show or change a region's stations and their past readings."""
