executable('embed', 'embed.c', dependencies: public, build_by_default: false)
