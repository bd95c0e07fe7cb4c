/* HighwayHash. The file that includes this must first define `Lanes` and these operations:
 *
 *   load, store     32 bytes, little-endian, at any address
 *   add, flip       the wrapping sum, and the exclusive or
 *   product         in each lane, the low half of one times the high half of the other
 *   zip             moves bytes by ZIP_ORDER
 *   turn            lanes 2, 3, 0 and 1, each with its halves swapped
 *   spread          one number in every half
 *   rotate          each half, to the left by 1 to 31 bits */

#include <string.h>

typedef struct {
    Lanes v0, v1, m0, m1;
} Mixer;

LANE_OPERATION void take_state(Mixer *mixer, const HighwayState *state) {
    mixer->v0 = load(state->v0);
    mixer->v1 = load(state->v1);
    mixer->m0 = load(state->m0);
    mixer->m1 = load(state->m1);
}

LANE_OPERATION void give_state(const Mixer *mixer, HighwayState *state) {
    store(state->v0, mixer->v0);
    store(state->v1, mixer->v1);
    store(state->m0, mixer->m0);
    store(state->m1, mixer->m1);
}

LANE_OPERATION void mix(Mixer *mixer, Lanes packet) {
    mixer->v1 = add(mixer->v1, add(mixer->m0, packet));
    mixer->m0 = flip(mixer->m0, product(mixer->v1, mixer->v0));
    mixer->v0 = add(mixer->v0, mixer->m1);
    mixer->m1 = flip(mixer->m1, product(mixer->v0, mixer->v1));
    mixer->v0 = add(mixer->v0, zip(mixer->v1));
    mixer->v1 = add(mixer->v1, zip(mixer->v0));
}

/* Mixes in the last 1 to 31 bytes. */
LANE_OPERATION void mix_tail(Mixer *mixer, const uint8_t *tail, size_t size) {
    uint8_t packet[HIGHWAY_PACKET] = {0};
    const size_t odd = size % 4, words = size - odd;
    memcpy(packet, tail, words);
    if (size >= 16) {
        memcpy(packet + 28, tail + size - 4, 4);
    } else if (odd) {
        packet[16] = tail[words];
        packet[17] = tail[words + odd / 2];
        packet[18] = tail[size - 1];
    }
    mixer->v0 = add(mixer->v0, spread((uint32_t)size));
    mixer->v1 = rotate(mixer->v1, (int)size);
    mix(mixer, load(packet));
}

static void absorb(HighwayState *state, const uint8_t *data, size_t packets) {
    Mixer mixer;
    take_state(&mixer, state);
    for (; packets; packets--, data += HIGHWAY_PACKET) mix(&mixer, load(data));
    give_state(&mixer, state);
}

static uint64_t finish(const HighwayState *state, const uint8_t *data, size_t size) {
    Mixer mixer;
    uint64_t sums[4];
    take_state(&mixer, state);
    for (; size >= HIGHWAY_PACKET; size -= HIGHWAY_PACKET, data += HIGHWAY_PACKET)
        mix(&mixer, load(data));
    if (size) mix_tail(&mixer, data, size);
    for (int round = 0; round < 4; round++) mix(&mixer, turn(mixer.v0));
    store(sums, add(add(mixer.v0, mixer.v1), add(mixer.m0, mixer.m1)));
    return sums[0];
}

static const Highway HIGHWAY = {absorb, finish};
